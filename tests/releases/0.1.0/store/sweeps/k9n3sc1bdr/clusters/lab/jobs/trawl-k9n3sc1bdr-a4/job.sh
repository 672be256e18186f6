#!/bin/bash
#SBATCH --job-name=trawl-k9n3sc1bdr-a4
#SBATCH --output=/tmp/trawl-release-jhf2hi4y/project/.trawl/sweeps/k9n3sc1bdr/clusters/lab/jobs/trawl-k9n3sc1bdr-a4/job.log
#SBATCH --account=lab
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00
#SBATCH --gres=gpu:a100l:1
export FROM_THE_SITE=1
exec /tmp/trawl-release-jhf2hi4y/project/.trawl/programs/56201e2f-2112552/trawl-runner /tmp/trawl-release-jhf2hi4y/project/.trawl/sweeps/k9n3sc1bdr/clusters/lab/jobs/trawl-k9n3sc1bdr-a4 "${SECONDS:-0}"
