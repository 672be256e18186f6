# What each optimisation buys ResNet-50 on a GPU. Each stage keeps the best of those before it; what a card
# cannot do is skipped.
#   IMAGES=/data/imagenet/train deploy/run sweeps/optimisations.yaml
name: optimisations

workload:
  model: resnet50
  dataset: {kind: image_folder, path: $IMAGES}

params: {batch_size: 64, num_workers: 4}
measure: {max_time: 30s}

stages:
  - name: precision
    gpus: all
    sweep:
      precision: [fp32, tf32, bf16, fp16]
      channels_last: [false, true]
  - name: kernels
    sweep:
      cudnn_benchmark: [false, true]
      fused_optimizer: [false, true]
  - name: feeding
    sweep:
      "pin_memory, uint8_transfer, nvjpeg":
        [[false, false, false], [true, false, false], [true, true, false], [true, true, true]]
  - name: launches
    sweep: {cuda_graphs: [false, true]}
