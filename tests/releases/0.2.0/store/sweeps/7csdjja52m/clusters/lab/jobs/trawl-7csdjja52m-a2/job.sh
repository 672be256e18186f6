#!/bin/bash
#SBATCH --job-name=trawl-7csdjja52m-a2
#SBATCH --output=/tmp/trawl-release-og5s4co7/project/.trawl/sweeps/7csdjja52m/clusters/lab/jobs/trawl-7csdjja52m-a2/job.log
#SBATCH --account=limited
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00
if [ -d /tmp/trawl-release-og5s4co7/project ]; then cd /tmp/trawl-release-og5s4co7/project || exit; fi
export FROM_THE_SITE=1
exec /tmp/trawl-release-og5s4co7/project/.trawl/programs/0022d704-2967624/trawl-runner /tmp/trawl-release-og5s4co7/project/.trawl/sweeps/7csdjja52m/clusters/lab/jobs/trawl-7csdjja52m-a2 "${SECONDS:-0}"
