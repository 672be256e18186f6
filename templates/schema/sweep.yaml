range: &range
  <<: *mapping
  # The others are how Weights & Biases lists a parameter's values.
  anyOf: [{required: [from, to]}, {required: [values]}, {required: [value]}]
  patternProperties: {'^(values?|distribution|desc)$': {description: "As in Weights & Biases."}}
  properties:
    from: {type: [number, string], description: The first value.}
    to: {type: [number, string], description: The last value that it may reach.}
    step: {type: [number, string], description: What is added each time.}
    times: {<<: *amount, description: What it is multiplied by each time.}
    count: {type: integer, minimum: 2, description: How many values there are.}
    log: {<<: *switch, description: Spaces them evenly on a logarithmic scale.}

command: &command {type: [array, string], minItems: 1, items: *text}
env: &env {<<: *text_by_name, propertyNames: {pattern: '^[A-Za-z_]\w*$'}}

fixed: &fixed
  params: {type: object, description: "Fixed values for the workload. A list here is one value, and is not swept."}
  env: {<<: *env, description: "Environment variables. They are stored, so secrets are refused."}
  trial_timeout: *trial_timeout
  resources:
    <<: *mapping
    description: What a trial asks for. A list or a range is swept.
    properties:
      cpus: {<<: [{type: [integer, array, object], items: *cpus}, *cpus, *range]}
      mem: {<<: [{type: [string, array, object], items: *mem}, *mem, *range]}
      time: {<<: [{type: [string, array, object], items: *time}, *time, *range]}
      trial_timeout: {<<: [{type: [string, number, array, object], items: *trial_timeout}, *trial_timeout, *range]}
      nodes: {<<: [{type: [integer, array, object], items: *nodes}, *nodes, *range]}
      gpus_per_node: {<<: [{type: [integer, array, object], items: *gpus_per_node}, *gpus_per_node, *range]}
      ranks_per_node: {<<: [{type: [integer, array, object], items: *ranks_per_node}, *ranks_per_node, *range]}
      runs_per_gpu: {<<: [{type: [integer, array, object], items: *runs_per_gpu}, *runs_per_gpu, *range]}

variant: &variant
  <<: *mapping
  type: [object, "null"]
  properties:
    command: {<<: *command, description: Replaces the workload's.}
    setup: {<<: *texts, description: Shell lines that run after the workload's.}
    launcher: {<<: *launcher, description: Replaces the workload's.}
    env: {<<: *env, description: Environment variables.}

reporter: &reporter
  <<: *mapping
  type: [object, boolean]
  description: How a Python program is watched; false for not at all.
  properties:
    attach: {<<: *switch, description: Finds the loader and the steps.}
    protect: {<<: *switch, description: Diverts the program's writes and turns its trackers off.}
    phases: {<<: *switch, description: "Also times forward, backward and optimizer."}
    warm_start: {<<: *switch, description: Lets trials share a process that has done the program's imports.}
    loader: {<<: *text, description: "The training loader: its data set's class, or a file.py:LINE."}
    unit: {<<: *text, description: "What a sample is, such as tokens."}
    samples_per_step: {<<: *amount, description: "The size of a batch, where it cannot be counted."}
    writable: {<<: *texts, description: Files and folders that the program may really change.}

workload: &workload
  <<: *mapping
  properties:
    command:
      <<: *command
      type: [array, string, "null"]
      description: Your program and its arguments. No shell sees them, and {{name}} stands for a parameter.
    script:
      <<: *command
      type: [array, string, "null"]
      description: Your job script, or a list of it and its arguments. Its directives say where the sweep starts.
    model:
      description: A model of the built-in worker, or a TorchScript file.
      anyOf: [{enum: *models}, {type: [string, "null"], pattern: '\.pt$'}]
    dataset:
      description: What the built-in worker loads.
      anyOf:
        - <<: *mapping
          type: [object, "null"]
          properties:
            kind: {enum: *data_kinds, description: Its format.}
            path: {<<: *texts, description: "Where it is. Of a list, the first that exists."}
        - enum: *data_kinds_without_path
    cwd: {<<: *texts, description: "Where trials run; by default, the sweep file's folder."}
    setup: {<<: *texts, description: Shell lines whose variables become the trials' environment.}
    reporter: *reporter
    metrics: {<<: *text_by_name, description: "Patterns that take figures from its output, as in samples_per_s: '{} examples/sec'."}
    data: {<<: *texts, description: "The folders and files that it reads, for 'cache'."}
    stage_in: {<<: *texts, description: "Folders to copy and archives to unpack into {{data_dir}}, once in each job."}
    prepare: {<<: *command, description: "Your own command that fills {{data_dir}}, once in each job."}
    stage_time: {<<: *duration, description: How much of a job's time to allow for stage_in and prepare.}
    launcher: {<<: *launcher, description: What starts its ranks.}
    launcher_options: *launcher_options
    mpitrace: {<<: *texts, description: "The path of the mpitrace library, to time its MPI calls."}
    variants:
      description: What differs by a parameter, and then by its value.
      type: object
      additionalProperties: {type: object, additionalProperties: *variant}

cluster: &cluster
  <<: *mapping
  type: [string, object]
  required: [site]
  properties:
    <<: *fixed
    site: {<<: *text, description: A site's name or path.}
    workload: {<<: *workload, description: What differs in the workload there.}
    workdir: {<<: *text, description: Where trials run there.}
    copy: {<<: *texts, description: "Files and folders to send to a cluster behind SSH, or true for all."}

measuring: &measuring
  repeats: {<<: *count, description: Runs of each configuration; their mean counts.}
  remeasure: {<<: *count_from_0, description: "How far close rivals are measured again. With 0, every trial is run once and no gain is confirmed."}
  tolerance: {<<: *share, description: Results this close to the best are ties.}
  cache: {enum: [cold, warm], description: The state of the page cache when a trial starts.}
  max_wait: {<<: *duration, description: How long a job may wait before it is withdrawn.}
  measure:
    <<: *mapping
    description: When a trial stops.
    properties:
      within: {<<: *share, description: "How tight the rate's 95% interval must be, such as 2%."}
      min_time: {<<: *duration, description: The least time to measure for.}
      max_time: {<<: *duration, description: The most time to measure for.}
  objective:
    <<: *mapping
    description: What wins; by default, the most samples a second.
    not: {required: [maximize, minimize]}
    properties:
      maximize: {<<: *text, description: A metric or measurement.}
      minimize: {<<: *text, description: A metric or measurement.}
      subject_to:
        description: Bounds that a winner must keep, by metric.
        type: object
        additionalProperties:
          <<: *mapping
          minProperties: 1
          properties:
            min: {<<: *size, type: [number, string], description: The least that it may be.}
            max: {<<: *size, type: [number, string], description: The most that it may be.}
  profile:
    description: Runs the trials under a profiler.
    anyOf:
      - <<: *mapping
        type: [object, boolean]
        properties:
          tool: &profiler {enum: [torch, cprofile, lines], description: The profiler.}
          wait: {<<: *count_from_0, description: Steps to let pass first.}
          warmup: {<<: *count_from_0, description: Steps that the profiler sees and drops.}
          active: {<<: *count, description: Steps to record.}
          repeat: {<<: *count, description: How often to do all three.}
      - *profiler

stage: &stage
  <<: *mapping
  properties:
    <<: [*fixed, *measuring]
    name: {<<: *text, description: What results call the stage.}
    baseline: {<<: *switch, description: Gains are measured against it. It hands nothing on.}
    hand_on: {<<: *switch, description: "With false, its winner is only shown, and is neither handed on nor advised."}
    mode:
      description: noop loads data alone, synthetic runs the model alone, and allreduce the network alone.
      enum: [noop, synthetic, train, infer, allreduce]
    gpus:
      description: GPU types by name, or cpu, all or recommended. It is not a count.
      anyOf: [&gpu {type: [string, number], minimum: 100}, {type: array, minItems: 1, items: *gpu}]
    sweep:
      description: The values to try, as a list or a range. Under "a, b" they go together.
      type: object
      additionalProperties: {<<: *range, type: [array, object, string, number, boolean], minItems: 1}
    exclude: {type: [array, object], items: {type: object, minProperties: 1}, description: Combinations to leave out.}
    search: {enum: [grid, random, adaptive, ladder], description: Which of the combinations are tried.}
    trials: {<<: *count, description: How many a random or adaptive search tries.}
    seed: {<<: *count_from_0, description: Decides what a random or adaptive search draws.}

builtin_names: &builtin_names
  propertyNames:
    anyOf:
      - enum: *builtin_parameters
      - enum: [cpus, mem, nodes, gpus_per_node, ranks_per_node, global_batch_size, launcher]
      - pattern: '^(env|resources)\.|,'

schema:
  <<: *mapping
  $schema: http://json-schema.org/draft-07/schema#
  title: trawl sweep
  description: What to measure, where, and in which stages.
  required: [workload]
  properties:
    <<: [*fixed, *measuring]
    name: {<<: *text, description: "What commands call the sweep; by default, the file's name."}
    workload:
      <<: *workload
      description: Your own command, or a model and a dataset for the built-in worker.
      not: {required: [command, model], properties: {command: *command, model: *text}}
    clusters: {<<: *cluster, type: [array, string, object], items: *cluster, description: "local, sites' names, or paths of site files."}
    stages:
      description: Each starts from the winner of the one before. Without them, the standard protocol runs.
      type: array
      minItems: 1
      items: *stage
    work:
      <<: *mapping
      description: The real job that GPUs are ranked for.
      maxProperties: 1
      properties:
        samples: {<<: *amount, description: Its size in samples.}
        epochs: {<<: *amount, description: Its size in epochs.}
    max_jobs: {<<: *count, description: Spreads a long stage over up to this many jobs on each cluster.}
    max_gpu_hours: {<<: *amount, description: A hard cap on what the sweep's jobs may ask for.}
    notify: {type: string, pattern: '^(https?://|\$)', description: "A webhook that is told of the end, or a $VARIABLE that holds one."}
    retries:
      <<: *mapping
      description: How often a trial runs again, by what befell its job.
      properties:
        node_failure: {<<: *count_from_0, description: A node failed or the job vanished.}
        walltime: {<<: *count_from_0, description: The scheduler killed it at its limit.}
        job_failure: {<<: *count_from_0, description: "It failed otherwise, as in a setup line."}
  # Only the built-in worker's parameters are known.
  if: {properties: {workload: {required: [model], properties: {model: *text}}}}
  then:
    properties:
      params: *builtin_names
      stages: {items: {properties: {params: *builtin_names, sweep: *builtin_names}}}
