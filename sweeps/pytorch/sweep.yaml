# A plain PyTorch program, unchanged: any torchvision model on a folder of images.
#   trawl run sweeps/pytorch/sweep.yaml --set params.data=/data/imagenet/train --set params.model=resnet50
# With no folder it generates `images` images.
name: pytorch

workload:
  command:
    - python
    - train_classifier.py
    - --data={{data}}
    - --images={{images}}
    - --model={{model}}
    - --image-size={{image_size}}
    - --batch-size={{batch_size}}
    - --precision={{precision}}
    - --compile={{compile}}

params: {data: "", images: 1024, model: resnet18, image_size: 224, batch_size: 32, precision: fp32, compile: false}

stages:
  - name: start
    baseline: true
    gpus: all  # Better, the type that you use now.
  - name: data
    mode: noop
    # The command has no placeholder for these, so they are set on the program's DataLoader.
    sweep:
      num_workers: [1, 2, 4, 8]
      prefetch_factor: [2, 4]
  - name: gpus
    gpus: [cpu, all]
  - name: tune
    sweep:
      batch_size: [32, 64, 128]
      compile: [false, true]
  - name: model
    mode: synthetic
  - name: cpus
    sweep: {resources.cpus: [1, 2, 4, 8]}
