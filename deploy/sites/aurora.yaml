# From ALCF's user guides. The GPUs are Intel's, so the built-in worker cannot use them.
extends: _alcf
name: aurora
detect: {hosts: [aurora-uan-*]}
filesystems: flare
whole_node: true
gpus:
  # With the frameworks module, each of the two tiles of its six cards is a device.
  pvc: {count: 12}
cpu_on: pvc
partitions:
  - {name: debug, max_nodes: 2, max_time: 1h, max_jobs: 1}
  - {name: capacity, max_nodes: 16, max_time: 168h, max_jobs: 5}
  - {name: debug-scaling, min_nodes: 2, max_nodes: 256, max_time: 1h, max_jobs: 1}
setup:
  - module load frameworks
  # A trial gets the first of these.
  - export ZE_AFFINITY_MASK=0,1,2,3,4,5,6,7,8,9,10,11
cost: {unit: node-hours, node: 1}
