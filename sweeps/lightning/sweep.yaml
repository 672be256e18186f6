# A Lightning program with Hydra overrides, unchanged. It saves checkpoints and resumes from them, as
# templates do; a sweep leaves none behind.
#   trawl run sweeps/lightning/sweep.yaml --set params.data=/data/imagenet/train
# With no folder it generates `images` images.
name: lightning

workload:
  command:
    - python
    - train_lightning.py
    - datamodule.folder='{{data}}'
    - datamodule.images={{images}}
    - datamodule.image_size={{image_size}}
    - datamodule.batch_size={{batch_size}}
    - datamodule.num_workers={{num_workers}}
    - model.name={{model}}
    - trainer.precision={{precision}}

params: {data: "", images: 1024, model: resnet18, image_size: 224, batch_size: 32, num_workers: 2, precision: 32-true}

stages:
  - name: start
    baseline: true
    gpus: all  # Better, the type that you use now.
  - name: data
    mode: noop
    sweep: {num_workers: [1, 2, 4, 8]}
  - name: gpus
    gpus: [cpu, all]
  - name: tune
    sweep: {batch_size: [32, 64, 128]}
  - name: model
    mode: synthetic
  - name: cpus
    sweep: {resources.cpus: [1, 2, 4, 8]}
