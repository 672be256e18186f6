#!/bin/bash
#SBATCH --job-name=trawl-kg1kjeymhh-a2
#SBATCH --output=/tmp/trawl-release-ejqwqyp0/project/.trawl/sweeps/kg1kjeymhh/clusters/lab/jobs/trawl-kg1kjeymhh-a2/job.log
#SBATCH --account=lab
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=00:05:00
export FROM_THE_SITE=1
exec /tmp/trawl-release-ejqwqyp0/project/.trawl/programs/6e3ac7d2-2109712/trawl-runner /tmp/trawl-release-ejqwqyp0/project/.trawl/sweeps/kg1kjeymhh/clusters/lab/jobs/trawl-kg1kjeymhh-a2 "${SECONDS:-0}"
