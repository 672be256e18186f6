# From ALCF's user guides. In the queue by-gpu, select counts GPUs.
extends: _alcf
name: sophia
detect: {hosts: [sophia-login-*]}
filesystems: home:eagle
gpus:
  a100: {memory: 40G}
cpu_on: a100
partitions:
  - {name: by-gpu, max_time: 24h, max_jobs: 20}
