# From docs.alliancecan.ca.
extends: _drac
name: tamia
detect: {env: {CC_CLUSTER: tamia}}
needs_account: aip-YOUR-PI
whole_node: true
max_time: 24h
gpus:
  h100: {memory: 80G, count: 4, cpus: 12, mem: 128G}
  h200: {memory: 141G, count: 8}
