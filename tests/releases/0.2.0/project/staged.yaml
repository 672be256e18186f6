name: staged
clusters: [lab.yaml]
workload:
  command: [python3, events.py, "--workers={{num_workers}}"]
params: {num_workers: 1, batch_size: 64, note: "=1+1 <é>"}
env: {OMP_NUM_THREADS: 1}
resources: {cpus: 1, time: 5m}
work: {samples: 1e8}
remeasure: 0
stages:
  - {name: start, baseline: true, gpus: rtx8000}
  - name: data
    mode: noop
    gpus: [cpu]
    sweep: {num_workers: {from: 1, to: 8, times: 2}}
    exclude: [{num_workers: 2}]
  - {name: gpus, gpus: [cpu, rtx8000, a100l]}
  - name: tune
    gpus: [a100l]
    sweep:
      "batch_size, precision": [[128, bf16], [256, fp8], [512, bf16]]
    objective: {maximize: samples_per_s, subject_to: {loss: {max: 3}}}
    measure: {within: 2%, min_time: 2s, max_time: 3m}
    tolerance: 3%
  - {name: larger, gpus: [a100l], hand_on: false, search: ladder, sweep: {batch_size: [128, 256]}}
