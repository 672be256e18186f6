// The report's data, unpacked (orchestrator/analysis/report/report.h), and what several sections ask of it.

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const distinct = (values) => [...new Set(values)];

// The items in lists that share a key, in the order in which the keys first come.
function groups(items, key) {
  const found = new Map();
  for (const item of items) {
    const name = JSON.stringify(key(item));
    (found.get(name) ?? found.set(name, []).get(name)).push(item);
  }
  return [...found.values()];
}

function unpackTrials({labels, figures, rows, details, folded}) {
  return rows.map(([id, number, indexes, ...values]) => {
    const trial = {id, number, settings: new Map(), details: details[id], folded: folded[id]};
    trial.figures = new Map(figures.map((name, i) => [name, values[i]]));
    for (const [name, value] of indexes.map((index) => labels[index])) {
      if (name.startsWith("=")) trial.settings.set(name.slice(1), value);
      else trial[name] = value;
    }
    return trial;
  });
}

const ranksOf = (trial) =>
  trial ? trial.settings.get("resources.nodes") * trial.settings.get("resources.ranks_per_node") : 1;

// Those that differ among trials on one GPU type of one cluster.
function variedSettings(trials) {
  const varied = (alike) =>
    distinct(alike.flatMap((trial) => [...trial.settings.keys()])).filter(
      (name) => distinct(alike.map((trial) => trial.settings.get(name))).length > 1,
    );
  return distinct(groups(trials, (trial) => [trial.cluster, trial.gpu]).flatMap(varied));
}

class Report {
  constructor(data) {
    Object.assign(this, data);
    learnMeasures(data.measurements);
    const position = (trial) => data.clusters.findIndex((cluster) => cluster.name === trial.cluster);
    this.provenance = data.trials.provenance;
    this.figureNames = data.trials.figures.filter((name) => !name.startsWith("ci_"));
    this.trials = unpackTrials(data.trials).sort((a, b) => position(a) - position(b) || a.number - b.number);
    const modes = new Map(data.stages.map((stage) => [stage.name, stage.mode]));
    for (const trial of this.trials) trial.mode = modes.get(trial.stage);
    this.trialsById = new Map(this.trials.map((trial) => [`${data.sweep.id}-${trial.id}`, trial]));
    // An imported export holds trials, and nothing of the sweep file, its jobs or its telemetry.
    this.isExport = Boolean(data.sweep.imported_from) && !data.sweep.file;
    for (const stage of this.isExport ? data.stages : [])
      stage.swept = variedSettings(this.trials.filter((trial) => trial.stage === stage.name));
    this.swept = distinct(data.stages.flatMap((stage) => stage.swept));
    this.gpus = distinct([...data.best, ...this.trials].map((row) => row.gpu)).filter((gpu) => gpu !== "cpu");
    this.counts = new Map();
    for (const stage of data.clusters.flatMap((cluster) => cluster.stages)) {
      for (const [state, count] of Object.entries(stage.trial_states))
        this.counts.set(state, this.count(state) + count);
    }
    this.total = sum([...this.counts.values()]);
  }

  count(...states) {
    return sum(states.map((state) => this.counts.get(state) ?? 0));
  }

  stage(name) {
    return this.stages.find((stage) => stage.name === name);
  }

  // Of a winner, a best result or a row of the scaling table.
  trialOf(result) {
    return this.trialsById.get(result.trial_id);
  }

  isAdvised(trial) {
    return Boolean(this.advice.request) && this.trialOf(this.advice.request) === trial;
  }

  // Without it, the advice compares the choices on the work that the fastest does in a day.
  get knowsWork() {
    return this.advice.work.source !== "default";
  }

  answer(topic) {
    return this.advice.answers.find((answer) => answer.topic === topic);
  }

  // "4 × a100 on narval". A trial's size is among its settings, and so is not said here.
  place(row) {
    const {gpu, cluster, ranks = ranksOf(this.trialOf(row))} = row;
    return `${ranks > 1 ? `${ranks} × ` : ""}${gpu}${this.clusters.length > 1 ? ` on ${cluster}` : ""}`;
  }

  // A GPU type keeps its colour throughout the page.
  colourOf(gpu) {
    return gpu === "cpu" ? colour("neutral") : seriesColour(this.gpus.indexOf(gpu));
  }

  describe(trial) {
    return [`${trial.id}: ${trial.stage}`, this.place(trial), describeSettings(trial, this.swept)]
      .filter(Boolean)
      .join(" · ");
  }

  // The best of each GPU type, then the other winners of stages.
  get leaders() {
    return distinct([...this.best, ...this.winners].map((result) => this.trialOf(result)));
  }
}

// The trials that stand for their configurations, each with its `value` of a figure and its rate's interval.
function configurations(report, trials, figureName = "samples_per_s") {
  return trials
    .filter((trial) => !trial.is_repeat)
    .map((trial) => {
      const own = (name) => trial.figures.get(name);
      const [runs, rate, low, high, objective, isRuledOut] = trial.folded ?? [
        1,
        ...["samples_per_s", "ci_low", "ci_high"].map(own),
      ];
      const isObjective = figureName === report.stage(trial.stage).objective.metric;
      const value =
        figureName === "samples_per_s" ? rate : ((isObjective ? objective : null) ?? own(figureName));
      const hasResult = trial.state === "done" || trial.state === "pruned";
      return {trial, runs, value: hasResult ? value : null, low, high, isRuledOut};
    });
}

// Of the configurations that have a value, and if possible can win. Undefined if none has.
function bestOf(rivals, score = (one) => one.value) {
  const known = rivals.filter((one) => isKnown(one.value));
  const eligible = known.filter((one) => !one.isRuledOut);
  return (eligible.length > 0 ? eligible : known).reduce(
    (a, b) => (a && score(a) >= score(b) ? a : b),
    undefined,
  );
}

function describeRate({value, low, high, runs = 1, isRuledOut}) {
  return [
    `${figure(value)} samples/s${runs > 1 ? `, the mean of ${runs} runs` : ""}`,
    ...(isKnown(low) ? [`95% interval: ${interval(low, high)}`] : []),
    ...(isRuledOut ? ["The stage's objective rules it out."] : []),
  ];
}
