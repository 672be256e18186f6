# What the clusters of the Digital Research Alliance of Canada share. From docs.alliancecan.ca.
scheduler: slurm
# No partition is named: the time limit chooses it.
gpu_request: gpus-per-node
resources: {cpus: 4, mem: 16G, time: 3h}
# Ordinary jobs should last an hour, and tests five minutes.
min_time: 5m
max_time: 7d
max_jobs: 1000
poll_interval: 1m
min_poll_interval: 30s
submit_interval: 1s
local_disk: $SLURM_TMPDIR
