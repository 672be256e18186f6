# From docs.alliancecan.ca.
extends: _drac
name: narval
detect: {env: {CC_CLUSTER: narval}}
gpus:
  a100: {memory: 40G, cpus: 12, mem: 124G, per_node: 4}
  a100_1g.5gb: {memory: 5G, cpus: 1, mem: 15G}
  a100_2g.10gb: {memory: 10G, cpus: 3, mem: 31G}
  a100_3g.20gb: {memory: 20G, cpus: 6, mem: 62G}
  a100_4g.20gb: {memory: 20G, cpus: 6, mem: 62G}
cost:
  unit: RGU-hours
  gpus: {a100: 4.0, a100_1g.5gb: 0.57, a100_2g.10gb: 1.14, a100_3g.20gb: 2.0, a100_4g.20gb: 2.3}
  # An RGU comes with 3 cores and 31.1 GB.
  cpu: 0.3333
  mem_gb: 0.03215
  combine: largest
  only_gpu_jobs: true
