# ResNet-18 on your own JPEG images, one subfolder for each class:
#   IMAGES=/data/imagenet/train deploy/run sweeps/image_folder.yaml
name: image-folder

workload:
  model: resnet18
  dataset: {kind: image_folder, path: $IMAGES}

params: {batch_size: 32, image_size: 224, num_workers: 2}
measure: {max_time: 20s}

stages:
  - name: start
    baseline: true
    gpus: all  # Better, the type that you use now.
  - name: data
    mode: noop
    sweep:
      num_workers: {from: 1, to: 8, times: 2}
      prefetch_factor: [2, 4]
  - name: gpus
    gpus: [cpu, all]
  - name: tune
    sweep: {batch_size: [16, 32, 64]}
  - name: model
    mode: synthetic
  - name: cpus
    sweep: {resources.cpus: [1, 2, 4, 8]}
