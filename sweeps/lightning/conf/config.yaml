datamodule:
  folder: ""        # one subfolder for each class; with none, images are generated
  images: 1024      # how many to generate
  image_size: 224
  batch_size: 32
  num_workers: 2
  validation_share: 0.1

model:
  name: resnet18    # any of torchvision.models.list_models()
  learning_rate: 0.01

trainer:
  min_epochs: 1
  max_epochs: 90
  accelerator: auto
  devices: 1
  precision: 32-true
  accumulate_grad_batches: 1
  enable_progress_bar: false

checkpoints: checkpoints
resume: true        # from last.ckpt, if there is one
