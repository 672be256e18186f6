# How fast can this machine, or a cluster (--cluster), train a small network on Fashion-MNIST?
name: quickstart

workload:
  model: mlp
  dataset:
    kind: idx
    # The first that exists. deploy/run provides one.
    path: [/usr/share/datasets/fashion-mnist, ~/.cache/trawl/fashion-mnist]

params: {batch_size: 64, num_workers: 1}
# Brief, so that it answers within a minute. The defaults give tighter intervals.
measure: {within: 5%, min_time: 0.3s, max_time: 0.6s}

stages:
  - name: start
    baseline: true
    gpus: [cpu, all]
  - name: data
    mode: noop
    sweep: {num_workers: [1, 2, 4]}
  - name: gpus
    gpus: [cpu, all]
  - name: tune
    gpus: recommended
    sweep: {batch_size: [32, 64, 128, 256]}
  - name: model
    mode: synthetic
  - name: cpus
    sweep: {resources.cpus: [1, 2]}
