# From docs.alliancecan.ca.
extends: _drac
name: rorqual
detect: {env: {CC_CLUSTER: rorqual}}
gpus:
  h100: {memory: 80G, cpus: 16, mem: 124G, per_node: 4}
  h100_1g.10gb: {memory: 10G, cpus: 2, mem: 15G}
  h100_2g.20gb: {memory: 20G, cpus: 4, mem: 31G}
  h100_3g.40gb: {memory: 40G, cpus: 8, mem: 62G}
cost:
  unit: RGU-hours
  gpus: {h100: 12.2, h100_1g.10gb: 1.74, h100_2g.20gb: 3.48, h100_3g.40gb: 6.1}
  # An RGU comes with 1.31 cores and 10.2 GB.
  cpu: 0.7634
  mem_gb: 0.09804
  combine: largest
  only_gpu_jobs: true
