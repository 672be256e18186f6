name: ranks
clusters: [lab.yaml]
workload:
  command: [python3, events.py, --workers=4]
params: {batch_size: 128}
remeasure: 0
stages:
  - {name: scale, resources: {nodes: [1, 2]}}
