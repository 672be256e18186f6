# A site that gives what differs from another, with a template of its own.
extends: cluster.yaml
name: lab
account: lab
cpu_account: limited
cost: {unit: credits, gpus: {rtx8000: 1, a100l: 3}, cpu: 0.05}
occupancy: {critical: 5%, good: 30%, excellent: 50%}
setup: [export FROM_THE_SITE=1]
resources: {cpus: 1, time: 5m}
template: job.sh.mustache
gpus:
  rtx8000: {gres: rtx8000, memory: 48G, cpus: 2, per_node: 4}
  a100l: {gres: a100l, memory: 80G}
