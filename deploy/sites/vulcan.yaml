# From docs.alliancecan.ca.
extends: _drac
name: vulcan
detect: {env: {CC_CLUSTER: vulcan}}
needs_account: aip-YOUR-PI
gpus:
  l40s: {memory: 48G, cpus: 16, mem: 128G, per_node: 4}
