# From ALCF's user guides. In the queue by-gpu, select counts GPUs.
extends: _alcf
name: sophia
detect: {hosts: [sophia-login-*]}
filesystems: home:eagle
gpus:
  a100: {memory: 40G, sizes: [1, 2, 4, 8]}
cpu_on: a100
partitions:
  - {name: by-gpu, selects_gpus: true, max_nodes: 1, max_time: 24h, max_jobs: 20}
  - {name: by-node, min_nodes: 2, max_nodes: 8, max_time: 24h, max_jobs: 20}
