workload:
  # A PyTorch program needs no change: num_workers and batch_size are set on its DataLoader.
  # To sweep an argument, give it a placeholder such as "--precision={{precision}}", and a value under 'params'.
  command: COMMAND
  # For any other program, say where it prints its rate:
  # metrics: {samples_per_s: "{} examples/sec"}

# params: {precision: fp32}
