# A site that gives what differs from another, with a template of its own.
extends: cluster.yaml
name: lab
account: lab
setup: [export FROM_THE_SITE=1]
resources: {cpus: 1, time: 5m}
template: job.sh.mustache
gpus:
  rtx8000: {gres: rtx8000, memory: 48G, cpus: 2, per_node: 4}
  a100l: {gres: a100l, memory: 80G}
