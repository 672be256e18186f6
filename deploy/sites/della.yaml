# From Princeton Research Computing's guides. The time limit chooses the QOS, so none is named.
name: della
scheduler: slurm
detect: {hosts: [della, della-*, "della[0-9]*", della.*]}
resources: {cpus: 4, mem: 16G, time: 1h}
max_time: 6d
local_disk: /tmp
datasets: {imagenet: /scratch/gpfs/DATASETS/imagenet/ilsvrc_2012_classification_localization/train}

# GPUs are untyped, and chosen by feature.
gpus:
  a100_80gb: {gres: "", constraint: gpu80, memory: 80G, cpus: 12, mem: 240G}
  a100_40gb: {gres: "", constraint: nomig&gpu40, memory: 40G, cpus: 64, mem: 360G}
  mig_40gb: {gres: "", constraint: intel&gpu40, memory: 40G, cpus: 6, mem: 120G}
  mig_10gb: {gres: "", constraint: mig, memory: 10G, cpus: 1, mem: 32G}
  # One Arm node, which needs trawl built for it.
  gh200: {gres: "", partition: grace, memory: 96G, cpus: 72, mem: 525G, restricted: true}
  h100: {gres: "", partition: pli, memory: 80G, cpus: 12, mem: 120G, restricted: true}
  h200: {gres: "", partition: ailab, memory: 141G, cpus: 8, mem: 185G, restricted: true}

# Reported by users: three jobs of up to an hour at a time, and three days at most on pli.
max_jobs: 3
partitions:
  - {}
  - {name: pli, max_time: 3d}
