#!/bin/bash

# A failed set-up line must not leave the trials measuring the wrong software.
check() { [ "$1" = 0 ] || { echo "trawl: a setup line failed with status $1" >&2 && exit "$1"; }; }
exec /tmp/trawl-release-og5s4co7/project/.trawl/programs/0022d704-2967624/trawl-runner /tmp/trawl-release-og5s4co7/project/.trawl/sweeps/md7e3h69nd/clusters/local/jobs/trawl-md7e3h69nd-a1 "${SECONDS:-0}"
