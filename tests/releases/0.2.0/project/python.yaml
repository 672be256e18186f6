name: python
clusters: [local]
workload:
  command: [python3, explicit.py]
resources: {cpus: 1}
measure: {min_time: 0.2s, max_time: 1s}
remeasure: 0
stages:
  - {name: forms, sweep: {env.FORM: [step, measure]}}
  - {name: profiled, profile: cprofile}
