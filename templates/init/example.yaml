workload:
  # Put your own program here. A PyTorch program needs no change, and no placeholder for its loader's settings.
  command: [python3, trawl_example.py, "--workers={{num_workers}}", "--batch-size={{batch_size}}"]
  # For any other, say where it prints its rate:
  # metrics: {samples_per_s: "{} examples/sec"}
  # Or, after 'trawl build-worker', replace the command with a built-in model:
  # model: resnet50
  # dataset: {kind: image_folder, path: /data/imagenet/train}

# The starting values. They replace a PyTorch program's own, so give those that you use now, or delete the line.
params: {batch_size: 64, num_workers: 1}
