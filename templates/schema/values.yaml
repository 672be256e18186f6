# What the schemas of sweeps and sites share. spec/json_schema.cpp puts this before either, and keeps `schema`.

text: &text {type: [string, number, boolean]}
texts: &texts {type: [string, number, boolean, array], items: *text}
text_by_name: &text_by_name {type: object, additionalProperties: *text}
switch: &switch {type: boolean}
count: &count {type: integer, minimum: 1}
count_from_0: &count_from_0 {type: integer, minimum: 0}
amount: &amount {type: number, exclusiveMinimum: 0}
size: &size
  type: string
  pattern: '^\d+\.?\d* *([kmgtKMGT][iI]?[bB]?|[bB])$'
  patternErrorMessage: A size is a number and a unit, such as 32G.
walltime: &walltime
  type: string
  pattern: '^(((\d+\.?\d*|\.\d+) *[a-zA-Z]+ *)+|\d+(-\d+(:\d+){0,2}|(:\d+){1,2}))$'
  patternErrorMessage: A duration is like 90s, 1h30m, 12:00:00 or 1-00:00:00.
duration: &duration {<<: *walltime, type: [string, number], minimum: 0}
share: &share {type: [string, number], pattern: '^[\d.]+ *%?$', minimum: 0, exclusiveMaximum: 1}
launcher: &launcher {enum: *launchers}
mapping: &mapping {type: object, additionalProperties: false}

launcher_options: &launcher_options
  <<: *mapping
  description: More arguments for each launcher.
  properties:
    srun: {<<: *texts, description: "Arguments for srun, such as --mpi=pmix."}
    mpiexec: {<<: *texts, description: Arguments for mpiexec.}
    torchrun: {<<: *texts, description: Arguments for torchrun.}

resources: &resources
  cpus: &cpus {<<: *count, description: CPUs for each rank.}
  mem: &mem {<<: *size, description: "Memory for each rank, such as 32G."}
  time: &time {<<: *walltime, description: "The most that one job may ask for, such as 30m."}
  trial_timeout: &trial_timeout {<<: *duration, description: The longest that a trial may run.}
  nodes: &nodes {<<: *count, description: Nodes of a trial.}
  gpus_per_node: &gpus_per_node {<<: *count, description: GPUs on each node.}
  ranks_per_node: &ranks_per_node {<<: *count, description: "Processes on each node; by default, one for each GPU."}
  runs_per_gpu: &runs_per_gpu {<<: *count, description: "Copies of a trial that share its GPU, CPUs and memory."}

