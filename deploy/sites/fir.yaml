# From docs.alliancecan.ca.
extends: _drac
name: fir
detect: {env: {CC_CLUSTER: fir}}
gpus:
  h100: {memory: 80G, cpus: 12, mem: 280G, per_node: 4}
  # Fir knows its slices only by their long names.
  h100_1g.10gb: {gres: nvidia_h100_80gb_hbm3_1g.10gb, memory: 10G, cpus: 1, mem: 35G}
  h100_2g.20gb: {gres: nvidia_h100_80gb_hbm3_2g.20gb, memory: 20G, cpus: 3, mem: 70G}
  h100_3g.40gb: {gres: nvidia_h100_80gb_hbm3_3g.40gb, memory: 40G, cpus: 6, mem: 140G}
cost:
  unit: RGU-hours
  gpus: {h100: 12.2, h100_1g.10gb: 1.74, h100_2g.20gb: 3.48, h100_3g.40gb: 6.1}
  # An RGU comes with 0.98 cores and 23.6 GB.
  cpu: 1.02
  mem_gb: 0.04237
  combine: largest
  only_gpu_jobs: true
