#!/bin/bash
#SBATCH --job-name=trawl-5gkkz0t3fj-a2
#SBATCH --output=/tmp/trawl-release-327qg115/project/.trawl/sweeps/5gkkz0t3fj/clusters/lab/jobs/trawl-5gkkz0t3fj-a2/job.log
#SBATCH --account=lab
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00
if [ -d /tmp/trawl-release-327qg115/project ]; then cd /tmp/trawl-release-327qg115/project || exit; fi
export FROM_THE_SITE=1
exec /tmp/trawl-release-327qg115/project/.trawl/programs/003a1067-2967624/trawl-runner /tmp/trawl-release-327qg115/project/.trawl/sweeps/5gkkz0t3fj/clusters/lab/jobs/trawl-5gkkz0t3fj-a2 "${SECONDS:-0}"
