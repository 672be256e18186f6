# One cluster. Name this file in a sweep's 'clusters', or pass it with --cluster.
name: my-cluster
scheduler: slurm
# account: my-lab
# partition: main

# Shell lines that run in each job before its trials.
setup: []                         # such as [module load cuda, source ~/venv/bin/activate]

# What a trial gets unless the sweep says otherwise.
resources: {cpus: 4, mem: 16G, time: 1h}

# The cluster's GPU types. 'sinfo -o %G' lists them as gpu:GRES:COUNT.
gpus: {}
#  a100: {gres: a100, memory: 80G}
#  v100: {gres: v100, memory: 32G}
