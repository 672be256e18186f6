# Which framework trains a Transformer fastest, dense and as a mixture of experts, and which scales best?
# Edit the `setup` lines to suit your environments, and then:
#   trawl run sweeps/frameworks/sweep.yaml
#   trawl export --format md --pivot model,nodes,framework
#   trawl export --format md --table scaling
# docs/guides/frameworks.md has a small version for CPUs.
name: frameworks

workload:
  command:
    - python
    - train_language_model.py
    - --framework={{framework}}
    - --model={{model}}
    - --layers={{layers}}
    - --width={{width}}
    - --vocabulary={{vocabulary}}
    - --sequence-length={{sequence_length}}
    - --batch-size={{batch_size}}
    - --precision={{precision}}
  reporter: {unit: sequences, phases: true}
  variants:
    framework:
      ddp: &pytorch
        setup: [export PATH=~/envs/pytorch/bin:$PATH]
        launcher: torchrun
      fsdp: *pytorch
      # With no `launcher`, the site's starts the ranks.
      deepspeed-zero1: &deepspeed
        setup: [export PATH=~/envs/deepspeed/bin:$PATH]
      deepspeed-zero2: *deepspeed
      deepspeed-zero3: *deepspeed
      horovod:
        setup: [export PATH=~/envs/horovod/bin:$PATH]
        launcher: mpiexec

params: {layers: 12, width: 768, vocabulary: 32768, sequence_length: 1024, batch_size: 8, precision: bf16}
resources: {gpus_per_node: 2}

stages:
  - name: frameworks
    gpus: all
    sweep:
      framework: [ddp, fsdp, deepspeed-zero1, deepspeed-zero2, deepspeed-zero3, horovod]
      model: [dense, moe]
      nodes: [1, 2]
