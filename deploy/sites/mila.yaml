# From docs.mila.quebec.
name: mila
scheduler: slurm
detect: {hosts: ["*.server.mila.quebec"]}
resources: {cpus: 4, mem: 16G, time: 3h}
max_jobs: 1000
local_disk: $SLURM_TMPDIR
datasets: {imagenet: /network/datasets/imagenet/ILSVRC2012_img_train.tar}

gpus:
  rtx8000: {memory: 48G, cpus: 8, mem: 47G, per_node: 8}
  v100: {memory: 32G, cpus: 5, mem: 47G, per_node: 8}
  a100: {memory: 40G, cpus: 12, mem: 125G, per_node: 8}
  a100l: {memory: 80G, cpus: 16, mem: 248G, per_node: 8}
  a6000: {memory: 48G, cpus: 8, mem: 125G, per_node: 8}
  l40s: {memory: 48G, cpus: 12, mem: 250G, per_node: 4}
  # Its only partition is reported to want four at a time.
  h100: {memory: 80G, cpus: 24, mem: 268G, count: 4, per_node: 8, partition: short-unkillable}

partitions:
  - {name: main, gpus: &ordinary [rtx8000, v100, a100, a100l, a6000, l40s], max_gpus: 2, max_cpus: 8, max_mem: 48G, max_time: 5d}
  - {name: long, gpus: *ordinary, max_time: 7d}
  - {name: main-cpu, gpus: [cpu], max_cpus: 8, max_mem: 64G, max_time: 5d}
  - {name: long-cpu, gpus: [cpu], max_time: 7d}
  # These are reached only by name.
  - {name: short-unkillable, gpus: [a100l, l40s, h100], min_gpus: 4, max_gpus: 4, max_mem: 1000G, max_time: 3h}
  - {name: unkillable, max_gpus: 1, max_cpus: 6, max_mem: 32G, max_time: 2d}

# From mila-iqia/IGUANE.
cost:
  unit: RGU-hours
  gpus: {rtx8000: 2.97, v100: 2.6, a100: 4.0, a100l: 4.8, a6000: 4.93, l40s: 10.36, h100: 12.2}
  only_gpu_jobs: true
