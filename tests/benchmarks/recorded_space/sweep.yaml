# The sweep that record.py makes results.json from.
workload: {command: [python, network.py], reporter: false}
env: {OMP_NUM_THREADS: 1, MKL_NUM_THREADS: 1}
stages:
  - sweep:
      batch_size: [16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024]
      chunks: [1, 2, 4]
      dtype: [float32, float64]
      order: [C, F]
      update: [in_place, copy, momentum]
    repeats: 2
    measure: {max_time: 0.15s}
