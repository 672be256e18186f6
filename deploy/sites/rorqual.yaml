# From docs.alliancecan.ca.
extends: _drac
name: rorqual
detect: {env: {CC_CLUSTER: rorqual}}
gpus:
  h100: {memory: 80G, cpus: 16, mem: 124G, per_node: 4}
  h100_1g.10gb: {memory: 10G, cpus: 2, mem: 15G}
  h100_2g.20gb: {memory: 20G, cpus: 4, mem: 31G}
  h100_3g.40gb: {memory: 40G, cpus: 8, mem: 62G}
