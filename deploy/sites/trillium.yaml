# From docs.alliancecan.ca.
extends: _drac
name: trillium
detect: {env: {CC_CLUSTER: trillium}}
# This is the GPU half, a Slurm cluster of its own: submit from trillium-gpu. A GPU comes with a fixed share.
omit: [cpus, mem]
gpus:
  h100: {gres: "", memory: 80G, cpus: 24, mem: 188G, sizes: [1, 4]}
cpu_on: h100
min_time: 15m
max_time: 24h
max_jobs: 500
jobs_can_submit: false
# Jobs see the home and project folders read-only. The local disk is a RAM disk.
writable: [$SCRATCH]
workdir: $SCRATCH/trawl
setup: [module load StdEnv/2023]
cost:
  unit: RGU-hours
  gpus: {h100: 12.2}
  # An RGU comes with 1.97 cores and 15.4 GB.
  cpu: 0.5076
  mem_gb: 0.06494
  combine: largest
  only_gpu_jobs: true
