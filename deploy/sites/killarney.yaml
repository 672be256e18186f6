# From docs.alliancecan.ca.
extends: _drac
name: killarney
detect: {env: {CC_CLUSTER: killarney}}
needs_account: aip-YOUR-PI
# It refuses jobs that are submitted from /home, and may not set $SCRATCH.
writable: [/scratch, /project]
workdir: ~/scratch/trawl
gpus:
  l40s: {memory: 48G, cpus: 16, mem: 128G, per_node: 4}
  h100: {memory: 80G, cpus: 6, mem: 256G, per_node: 8}
