#!/bin/bash

# A failed set-up line must not leave the trials measuring the wrong software.
check() { [ "$1" = 0 ] || { echo "trawl: a setup line failed with status $1" >&2 && exit "$1"; }; }
exec /tmp/trawl-release-ejqwqyp0/project/.trawl/programs/6e3ac7d2-2109712/trawl-runner /tmp/trawl-release-ejqwqyp0/project/.trawl/sweeps/pmbe2g8vbn/clusters/local/jobs/trawl-pmbe2g8vbn-a1 "${SECONDS:-0}"
