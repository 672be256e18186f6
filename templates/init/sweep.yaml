# Check this with 'trawl plan THIS_FILE', and run it with 'trawl run THIS_FILE'.

# Without this line it runs on this machine. 'trawl init --site' writes a site file.
# clusters: [site.yaml]

WORKLOAD
# resources: {cpus: 8, mem: 32G, time: 30m}
measure: {within: 2%, max_time: 10s}

# Each stage starts from the previous stage's winner.
stages:
  - name: start
    baseline: true                # what gains are measured against
    gpus: all                     # better, the type that you use now
  - name: data
    mode: noop                    # load data, and train nothing
    gpus: all                     # most programs insist on a GPU; one type is enough
    sweep: {num_workers: [1, 2, 4]}
    hand_on: false                # it shows the ceiling, and training settles the workers
  - name: gpus
    gpus: [cpu, all]
    search: ladder                # one change at a time, kept only if it helps
    sweep: {num_workers: [1, 2, 4]}
  - name: tune
    gpus: recommended
    sweep: {batch_size: {from: 32, to: 256, times: 2}}
    hand_on: false                # another batch changes what the model learns
  - name: model
    mode: synthetic               # train, and load nothing
  - name: cpus                    # the fewest that keep up win
    sweep: {resources.cpus: [1, 2]}
