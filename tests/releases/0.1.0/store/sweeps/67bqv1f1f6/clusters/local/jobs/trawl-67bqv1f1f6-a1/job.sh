#!/bin/bash

# A failed set-up line must not leave the trials measuring the wrong software.
check() { [ "$1" = 0 ] || { echo "trawl: a setup line failed with status $1" >&2 && exit "$1"; }; }
exec /tmp/trawl-release-jhf2hi4y/project/.trawl/programs/56201e2f-2112552/trawl-runner /tmp/trawl-release-jhf2hi4y/project/.trawl/sweeps/67bqv1f1f6/clusters/local/jobs/trawl-67bqv1f1f6-a1 "${SECONDS:-0}"
