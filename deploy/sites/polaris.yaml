# From ALCF's user guides.
extends: _alcf
name: polaris
detect: {hosts: [polaris-login-*]}
select: system=polaris
filesystems: home:eagle
whole_node: true
local_disk: /local/scratch
gpus:
  a100:
    memory: 40G
    count: 4
    cpus: 16
    mem: 128G
    # The GPUs run against the CPUs: GPU 3 is the one nearest the first.
    device: "3,2,1,0"
    cpu_map: ["0-7,32-39", "8-15,40-47", "16-23,48-55", "24-31,56-63"]
cpu_on: a100
partitions:
  - {name: debug, max_nodes: 2, max_time: 1h, max_jobs: 1}
  - {name: capacity, max_nodes: 4, max_time: 168h, max_jobs: 2}
  - {name: debug-scaling, max_nodes: 10, max_time: 1h, max_jobs: 1}
  - {name: preemptable, max_nodes: 10, max_time: 72h, max_jobs: 20}
  - {name: prod, min_nodes: 10, max_nodes: 24, max_time: 3h, max_jobs: 10}
  - {name: prod, min_nodes: 25, max_nodes: 99, max_time: 6h, max_jobs: 10}
  - {name: prod, min_nodes: 100, max_nodes: 496, max_time: 24h, max_jobs: 10}
setup:
  - module use /soft/modulefiles
  - module load conda
  - conda activate base
  # Otherwise Python's multiprocessing can meet a socket path that is too long.
  - export TMPDIR=/tmp
cost: {unit: node-hours, node: 1}
