# What the clusters of the Argonne Leadership Computing Facility share. From its user guides.
scheduler: pbs
needs_account: YOUR-PROJECT
omit: [cpus, mem, gpus]
resources: {cpus: 8, time: 1h}
min_time: 5m
