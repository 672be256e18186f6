workload:
  model: mlp                      # or resnet50, vit, gpt, lstm, a TorchScript file and more
  dataset: {kind: synthetic}      # or {kind: image_folder, path: /data/imagenet/train}
  # For your own program, replace the two lines above. A PyTorch program needs no change:
  # command: [python, train.py, "--batch-size={{batch_size}}"]
  # For any other, say where it prints its rate:
  # metrics: {samples_per_s: "{} examples/sec"}

# The starting values. They replace a PyTorch program's own, so give those that you use now, or delete the line.
params: {batch_size: 64, image_size: 32}
