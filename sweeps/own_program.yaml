# Any program that reports its steps can be swept. This one needs only Python.
name: own-program

workload:
  command: [python3, own_program.py, "--workers={{num_workers}}", "--batch-size={{batch_size}}"]

params: {batch_size: 16, num_workers: 1}
measure: {min_time: 1s, max_time: 3s}

stages:
  - name: start
    baseline: true
    gpus: all  # Better, the type that you use now.
  - name: data
    mode: noop
    sweep: {num_workers: [1, 2, 4]}
  - name: gpus
    gpus: all
  - name: tune
    sweep: {batch_size: [8, 16, 64]}
  - name: model
    mode: synthetic
  - name: cpus
    sweep: {resources.cpus: [1, 2]}
