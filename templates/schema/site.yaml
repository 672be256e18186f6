job_limits: &job_limits
  min_time: {<<: *walltime, description: The shortest job.}
  max_time: {<<: *walltime, description: The longest job.}
  max_jobs: {<<: *count, description: The most jobs of one sweep to have queued or running.}
  max_nodes: {<<: *count, description: The most nodes of a job.}

placement: &placement
  partition: {<<: *text, description: The partition or queue to ask for.}
  queue: {<<: *text, description: Another name for partition.}
  select: {<<: *text, description: "PBS: more of the select statement, such as system=polaris."}

gpu_type: &gpu_type
  <<: *mapping
  type: [object, "null"]
  properties:
    <<: *placement
    gres: {<<: *text, description: "Slurm's name for the type or MIG slice; by default its own. '' asks for any GPU."}
    constraint: {<<: *text, description: "Slurm: the node features that its jobs ask for."}
    device: {<<: *texts, description: "A trial's CUDA_VISIBLE_DEVICES, on a local or PBS site."}
    memory: {<<: *size, description: The card's memory.}
    cpus: {<<: *count, description: A node's CPUs for one GPU.}
    mem: {<<: *size, description: A node's memory for one GPU.}
    count: {<<: *count, description: The fewest that a job can have.}
    per_node: {<<: *count, description: How many a node has.}
    sizes: {type: [integer, array], items: *count, description: The counts that a job can have on a node.}
    cpu_map: {type: array, items: *texts, description: 'The CPUs nearest to each GPU, as in ["0-7", "8-15"].'}
    restricted: {<<: *switch, description: "Leaves it out of 'gpus: all'."}

partition: &partition
  <<: *mapping
  properties:
    <<: *job_limits
    name: {<<: *text, description: The scheduler's name for it.}
    qos: {<<: *text, description: The QOS that goes with it.}
    gpus: {<<: *texts, description: "The GPU types that it has, and cpu if it takes jobs without one."}
    min_nodes: {<<: *count, description: The fewest nodes of a job.}
    min_gpus: {<<: *count, description: The fewest GPUs of a job.}
    max_gpus: {<<: *count, description: The most GPUs of a job.}
    max_cpus: {<<: *count, description: The most CPUs of a job.}
    max_mem: {<<: *size, description: The most memory of a job.}
    selects_gpus: {<<: *switch, description: "PBS: its select statement counts GPUs, and not nodes."}

request: &request
  account: {<<: *text, description: The account that jobs are charged to.}
  cpu_account: {<<: *text, description: "The account of jobs with no GPU, if it is another."}
  needs_account: {<<: *text, description: "Makes the account compulsory, and is shown as an example of one."}
  qos: {<<: *text, description: The QOS to ask for.}
  slurm_cluster: {<<: *text, description: "Slurm: the value of --clusters."}
  filesystems: {<<: *text, description: "PBS: the value of -l filesystems."}
  gpu_request: {enum: [gres, gpus, gpus-per-node, gpus-per-task], description: "Slurm: the option that asks for GPUs."}
  omit:
    description: What the site hands out by itself.
    anyOf: [&omitted {enum: [cpus, mem, gpus]}, {type: array, items: *omitted}]
  directives:
    description: "More options, each put on an #SBATCH or #PBS line as it is."
    type: [string, array]
    pattern: ^-
    items: {type: string, pattern: ^-}
  whole_node: {<<: *switch, description: Jobs take whole nodes.}
  cpu_on: {<<: *text, description: "The GPU type whose nodes run trials with no GPU, where there are no others."}
  template: {<<: *text, description: The path of your own job template.}
  scheduler_env: {<<: *text_by_name, description: Variables for the scheduler's commands.}

pace: &pace
  poll_interval: {<<: *duration, description: The longest gap between questions to the scheduler.}
  min_poll_interval: {<<: *duration, description: "The gap after a change, which then doubles."}
  submit_interval: {<<: *duration, description: The least gap between submissions.}
  ask_queue: {<<: *switch, description: "Whether trawl imports the history of waits and asks for start estimates by itself."}
  settle_time: {<<: *duration, description: "How long to wait for a late result, or for a job whose submission got no answer."}
  jobs_can_submit: {<<: *switch, description: Whether a job may submit another.}
  controller:
    description: "What moves a sweep on: a process on the login node, a small job, or your own 'trawl advance'."
    enum: [detached, job, none]

price: &price {type: number, minimum: 0}

charges: &charges
  cost:
    <<: *mapping
    description: What an hour of a job is charged; by default, one GPU-hour for each GPU.
    properties:
      unit: {<<: *text, description: "Such as RGU-hours or USD."}
      gpu: {<<: *price, description: "For each GPU, unless 'gpus' has its type."}
      gpus: {type: object, additionalProperties: *price, description: For each GPU of a type.}
      cpu: {<<: *price, description: For each CPU.}
      mem_gb: {<<: *price, description: For each GB of memory.}
      node: {<<: *price, description: For each node.}
      combine: {enum: [sum, largest], description: "Whether GPUs, CPUs and memory add up, or only the largest counts."}
      only_gpu_jobs: {<<: *switch, description: A job with no GPU is charged in some other unit.}
  occupancy:
    <<: *mapping
    description: How the site judges SM occupancy.
    properties:
      critical: {<<: *share, description: Below this is waste.}
      good: {<<: *share, description: From this on a GPU is well used.}
      excellent: {<<: *share, description: From this on its use is excellent.}

schema:
  <<: *mapping
  $schema: http://json-schema.org/draft-07/schema#
  title: trawl site
  description: One cluster or machine.
  anyOf: [{required: [scheduler]}, {required: [extends]}]
  properties:
    <<: [*job_limits, *placement, *request, *pace, *charges]
    name: {<<: *text, description: What results call the cluster.}
    scheduler: {enum: [local, slurm, pbs], description: What runs its jobs.}
    extends: {<<: *text, description: "Another site's name or path. Mappings are merged, and other values replace."}
    detect:
      <<: *mapping
      description: How its login nodes are known.
      properties:
        hosts: {<<: *texts, description: Patterns of their host names.}
        env: {<<: *text_by_name, description: "Variables that they set, with their values."}
    ssh: {<<: *text, description: "A host of your SSH configuration, for a cluster elsewhere."}
    ssh_options: {<<: *texts, description: More arguments for ssh.}
    workdir: {<<: *text, description: "A folder on that host; ~/trawl by default."}
    setup: {<<: *texts, description: Shell lines that run in each job before its trials.}
    launcher: {<<: *launcher, description: What starts a trial's ranks.}
    launcher_options: *launcher_options
    gpus: {type: object, additionalProperties: *gpu_type, description: "The GPU types, by the names that sweeps use."}
    partitions: {<<: *partition, type: [array, object], items: *partition, description: A job goes to the first that suits it.}
    resources: {<<: *mapping, properties: *resources, description: What a trial gets unless the sweep says otherwise.}
    datasets: {<<: *text_by_name, description: "Paths by name, for {{datasets.NAME}} in a workload."}
    local_disk: {<<: *text, description: "Where data is staged, such as $SLURM_TMPDIR."}
    writable: {<<: *texts, description: The folders that may hold the store.}
    worker: {<<: *text, description: The path of a trawl-worker built for this site.}
