# shellcheck shell=bash source-path=SCRIPTDIR
set -euo pipefail
shopt -s inherit_errexit

source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"
source "$root/deploy/lib/libtorch.sh"
source "$root/deploy/lib/fashion_mnist.sh"
source "$root/deploy/lib/trackers.sh"
source "$root/deploy/lib/modules.sh"
source "$root/deploy/lib/other_slurm.sh"
source "$root/deploy/lib/build.sh"

# The comment at the top of the calling script.
usage() { sed -n '2,/^$/s/^# \?//p' "$0"; }
