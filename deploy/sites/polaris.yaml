# From ALCF's user guides.
extends: _alcf
name: polaris
detect: {hosts: [polaris-login-*]}
select: system=polaris
filesystems: home:eagle
whole_node: true
local_disk: /local/scratch
gpus:
  # GPU 3 is the one nearest the first CPUs, which a trial is confined to.
  a100: {memory: 40G, count: 4, cpus: 16, mem: 128G, device: "3"}
cpu_on: a100
partitions:
  - {name: debug, max_time: 1h, max_jobs: 1}
  - {name: capacity, max_time: 168h, max_jobs: 2}
  - {name: preemptable, max_time: 72h, max_jobs: 20}
  - {name: debug-scaling, max_time: 1h, max_jobs: 1}
setup:
  - module use /soft/modulefiles
  - module load conda
  - conda activate base
  # Otherwise Python's multiprocessing can meet a socket path that is too long.
  - export TMPDIR=/tmp
