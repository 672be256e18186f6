# From docs.alliancecan.ca.
extends: _drac
name: nibi
detect: {env: {CC_CLUSTER: nibi}}
# Access is on request.
datasets: {imagenet: /datashare/imagenet/ILSVRC2012/train}
gpus:
  h100: {memory: 80G, cpus: 14, mem: 250G, per_node: 8}
  h100_1g.10gb: {memory: 10G, cpus: 2, mem: 31G}
  h100_2g.20gb: {memory: 20G, cpus: 4, mem: 62G}
  h100_3g.40gb: {memory: 40G, cpus: 6, mem: 124G}
  # A whole node, and ROCm.
  mi300a: {memory: 128G, count: 4, restricted: true}
cost:
  unit: RGU-hours
  gpus: {h100: 12.2, h100_1g.10gb: 1.74, h100_2g.20gb: 3.48, h100_3g.40gb: 6.1}
  # An RGU comes with 1.15 cores and 20.5 GB.
  cpu: 0.8696
  mem_gb: 0.04878
  combine: largest
  only_gpu_jobs: true
