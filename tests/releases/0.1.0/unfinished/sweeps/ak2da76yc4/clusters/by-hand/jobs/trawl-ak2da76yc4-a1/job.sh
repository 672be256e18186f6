#!/bin/bash

# A failed set-up line must not leave the trials measuring the wrong software.
check() { [ "$1" = 0 ] || { echo "trawl: a setup line failed with status $1" >&2 && exit "$1"; }; }
exec /tmp/trawl-release-y58zuyo8/project/unfinished/programs/8da7a0f3-7118176/trawl-runner /tmp/trawl-release-y58zuyo8/project/unfinished/sweeps/ak2da76yc4/clusters/by-hand/jobs/trawl-ak2da76yc4-a1 "${SECONDS:-0}"
