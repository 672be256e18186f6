# What fused attention, a fused optimizer and the model's size do to a small GPT. To train on your own text,
# write  dataset: {kind: text, path: corpus.txt}
name: language-model

workload:
  model: gpt
  dataset: {kind: synthetic_text}

params: {batch_size: 8, sequence_length: 256, layers: 4, width: 256, heads: 4, optimizer: adamw}
measure: {max_time: 20s}

stages:
  - name: gpus
    gpus: [cpu, all]
  - name: fusion
    gpus: recommended
    sweep:
      fused_attention: [false, true]
      fused_optimizer: [false, true]
  # Last, because the smallest model wins, and later stages would inherit it.
  - name: size
    sweep:
      "layers, width, heads": [[4, 256, 4], [6, 384, 6], [12, 768, 12]]
