#!/bin/bash

# A failed set-up line must not leave the trials measuring the wrong software.
check() { [ "$1" = 0 ] || { echo "trawl: a setup line failed with status $1" >&2 && exit "$1"; }; }
exec /tmp/trawl-release-327qg115/project/.trawl/programs/003a1067-2967624/trawl-runner /tmp/trawl-release-327qg115/project/.trawl/sweeps/p7ahderv3h/clusters/local/jobs/trawl-p7ahderv3h-a1 "${SECONDS:-0}"
