# Searches NCCL's variables by bandwidth, which takes seconds, and then trains with the winner. Keep the variables
# only if `confirm` beats `defaults`. Name your cluster's GPU type, and as many GPUs as one of its nodes has.
#   trawl run sweeps/nccl.yaml
#   trawl export nccl --columns stage,message_size,bus_bytes_per_s,samples_per_s
name: nccl

workload:
  model: gpt
  dataset: {kind: synthetic_text}

# A message as large as a bucket of gradients.
params: {layers: 12, width: 768, heads: 12, batch_size: 16, optimizer: adamw, bucket_size: 25M, message_size: 25M}
resources: {nodes: 2, gpus_per_node: 4}
measure: {max_time: 20s}

stages:
  - {name: defaults, baseline: true, mode: synthetic, gpus: [a100]}
  # In this mode a sample is a byte, so the fastest trial has the most bandwidth. Only variables are handed on.
  - name: sizes
    mode: allreduce
    gpus: [a100]
    sweep: {message_size: [64K, 1M, 25M, 256M]}
  - name: algorithm
    mode: allreduce
    # With two names, NCCL chooses by size. LL128 is left out: it corrupts data on hardware that does not suit it.
    sweep:
      env.NCCL_ALGO: ["Ring,Tree", Ring, Tree]
      env.NCCL_PROTO: ["LL,Simple", Simple]
  - name: transport
    mode: allreduce
    sweep:
      env.NCCL_MIN_NCHANNELS: [1, 8, 16]
      env.NCCL_BUFFSIZE: [4194304, 16777216]
      env.NCCL_CROSS_NIC: [2, 1]
  # More channels take more of the GPU, so bandwidth alone can mislead.
  - {name: confirm, mode: synthetic}
