#!/bin/bash
#SBATCH --job-name=trawl-y7b0x5gwyj-a5
#SBATCH --output=/tmp/trawl-release-ejqwqyp0/project/.trawl/sweeps/y7b0x5gwyj/clusters/lab/jobs/trawl-y7b0x5gwyj-a5/job.log
#SBATCH --account=lab
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00
#SBATCH --gres=gpu:a100l:1
export FROM_THE_SITE=1
exec /tmp/trawl-release-ejqwqyp0/project/.trawl/programs/6e3ac7d2-2109712/trawl-runner /tmp/trawl-release-ejqwqyp0/project/.trawl/sweeps/y7b0x5gwyj/clusters/lab/jobs/trawl-y7b0x5gwyj-a5 "${SECONDS:-0}"
