# Which answers sooner, PyTorch or ONNX Runtime? Needs torch, onnx and onnxruntime (onnxruntime-gpu for a GPU).
name: runtimes

workload:
  command: [python, infer.py, "--runtime={{runtime}}", "--batch-size={{batch_size}}"]

stages:
  - name: latency
    mode: infer
    gpus: all
    objective: {minimize: latency_p95_s}
    sweep:
      runtime: [pytorch, onnxruntime]
      batch_size: [1, 8]
