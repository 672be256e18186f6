# Is a second node worth it? Name your cluster's GPU type, and as many GPUs as one of its nodes has.
#   trawl run sweeps/scaling.yaml
#   trawl export scaling --table scaling
name: scaling

workload:
  model: resnet50
  dataset: {kind: synthetic}

resources: {gpus_per_node: 4}
measure: {max_time: 30s}

stages:
  # Each rank keeps its batch, so the job's grows with the nodes.
  - name: weak
    gpus: [a100]
    params: {batch_size: 128}
    resources: {nodes: [1, 2]}
  # The job keeps its batch, and the ranks share it.
  - name: strong
    params: {global_batch_size: 512}
    resources: {nodes: [1, 2]}
  # How much of the loss can be won back.
  - name: communication
    params: {batch_size: 128}
    sweep:
      nodes: [2]
      bucket_size: [5M, 25M, 100M]
      reduction_precision: [fp32, fp16]
