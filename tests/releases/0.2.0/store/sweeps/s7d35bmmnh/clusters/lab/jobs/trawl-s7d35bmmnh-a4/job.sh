#!/bin/bash
#SBATCH --job-name=trawl-s7d35bmmnh-a4
#SBATCH --output=/tmp/trawl-release-327qg115/project/.trawl/sweeps/s7d35bmmnh/clusters/lab/jobs/trawl-s7d35bmmnh-a4/job.log
#SBATCH --account=lab
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00
#SBATCH --gres=gpu:a100l:1
if [ -d /tmp/trawl-release-327qg115/project ]; then cd /tmp/trawl-release-327qg115/project || exit; fi
export FROM_THE_SITE=1
exec /tmp/trawl-release-327qg115/project/.trawl/programs/003a1067-2967624/trawl-runner /tmp/trawl-release-327qg115/project/.trawl/sweeps/s7d35bmmnh/clusters/lab/jobs/trawl-s7d35bmmnh-a4 "${SECONDS:-0}"
