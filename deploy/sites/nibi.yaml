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
