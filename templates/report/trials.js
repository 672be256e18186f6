// The table of trials, and one trial in full.

const TRIALS_ON_A_PAGE = 25;
const MODES_THAT_DO_NOT_TRAIN = {
  noop: "loads data and trains nothing",
  synthetic: "trains and loads no data",
  infer: "only runs the model forward",
  allreduce: "only tests the network",
};

function flagNotes(report, trial) {
  return (trial.flags?.split(", ") ?? [])
    .filter((flag) => Object.hasOwn(report.flags, flag))
    .map((flag) => element("p.small.flag", element("b", `${flag}: `), `${report.flags[flag]}.`));
}

function showTrial(report, trial) {
  const {params = {}, measurements, cause = trial.cause} = trial.details ?? {};
  const listing = (title, pairs) =>
    pairs.length > 0 &&
    table([proseColumn(title, ([name]) => name), proseColumn("Value", ([, value]) => value)], pairs);
  const settings = new Map([...Object.entries(params), ...trial.settings]);
  const figures = new Map([...trial.figures, ...Object.entries(measurements ?? {})]);
  const facts = [trial.job_id && `job ${trial.job_id}`, trial.cache && `${trial.cache} cache`, trial.flags];
  const untrained = MODES_THAT_DO_NOT_TRAIN[trial.mode];
  const dialog = element(
    "dialog",
    {onclose: () => dialog.remove(), onclick: ({target}) => target === dialog && dialog.close()},
    element(
      "div.card",
      element(
        "div.card-head",
        element("div.title", element("h2", `Trial ${trial.id}`), badge(trial.state)),
        element("button", {onclick: () => dialog.close()}, "Close"),
      ),
      element(
        "p.muted",
        [
          `Stage ${trial.stage}`,
          `mode ${trial.mode}${untrained ? `, which ${untrained}` : ""}`,
          `${trial.gpu} on ${trial.cluster}`,
          ...facts,
        ]
          .filter(Boolean)
          .join(" · "),
      ),
      cause && element("p.notice", cause),
      flagNotes(report, trial),
      panels(
        listing(
          "Setting",
          [...settings].map(([name, value]) => [settingName(name), settingValue(name, value)]),
        ),
        listing(
          "Measurement",
          [...figures]
            .filter(([, value]) => isKnown(value))
            .map(([name, value]) => [name, measure(name).format(value)]),
        ),
      ),
      Boolean(trial.has_log) &&
        !report.sweep.imported_from &&
        element("p.small", `Its output: trawl logs ${report.sweep.id} ${trial.id}`),
    ),
  );
  tip.hidden = true;
  onpopstate = () => dialog.close();
  document.body.append(dialog);
  dialog.showModal();
}

// Shows `draw(trial)` in an element made from `selector`, for the one of the trials that the reader chooses.
function oneTrialAtATime(report, trials, selector, draw) {
  const view = element(selector, draw(trials[0]));
  const options = trials.map((trial) => [report.describe(trial), trial]);
  const chooser =
    trials.length > 1
      ? choice("Trial", options, (trial) => fill(view, draw(trial)))
      : `Trial ${options[0][0]}`;
  return [element("div.controls", chooser), view];
}

// Beside what table() takes, a column has the `value` to sort by.
function trialColumns(report) {
  const label = (name, cell = (trial) => trial[name]) => ({
    ...textColumn(name, cell),
    value: (trial) => trial[name],
  });
  const setting = (name) => {
    const value = (trial) => trial.settings.get(name);
    const isText = report.trials.some((trial) => typeof value(trial) === "string");
    const cell = (trial) => settingValue(name, value(trial));
    return {...(isText ? textColumn : numberColumn)(settingName(name), cell), value};
  };
  const measured = (name) => {
    const value = (trial) => trial.figures.get(name);
    return {...numberColumn(measure(name).title, (trial) => measure(name).format(value(trial))), value};
  };
  const margin = ({figures}) =>
    isKnown(figures.get("ci_low"))
      ? (figures.get("ci_high") - figures.get("ci_low")) / 2 / figures.get("samples_per_s")
      : null;
  const notes = (trial) =>
    [report.isAdvised(trial) && "advised", trial.cause, trial.flags].filter(Boolean).join("; ") || null;
  const [rate, ...figures] = report.figureNames.map(measured);
  return [
    {
      ...label("id", (trial) => element("button", {onclick: () => showTrial(report, trial)}, trial.id)),
      title: "trial",
    },
    label("stage"),
    label("mode", (trial) =>
      trial.mode === "train"
        ? trial.mode
        : element("span.badge", {title: `It ${MODES_THAT_DO_NOT_TRAIN[trial.mode]}.`}, trial.mode),
    ),
    ...(report.clusters.length > 1 ? [label("cluster")] : []),
    label("gpu"),
    ...report.swept.map(setting),
    label("state", (trial) => badge(trial.state)),
    rate,
    {
      ...numberColumn("95%", (trial) => orUnknown((share) => `±${percent(share)}`)(margin(trial))),
      value: margin,
    },
    ...figures,
    {
      ...textColumn("notes", (trial) => element("span.small.clipped", {title: notes(trial)}, notes(trial))),
      value: notes,
    },
  ].filter((column) => report.trials.some((trial) => isKnown(column.value(trial))));
}

function trialsSection(report) {
  if (report.trials.length === 0) return {absent: "None has been planned."};
  const columns = trialColumns(report);
  const view = element("div.stack");
  const [chosen, fields] = [new Map(), filterFields(report)];
  let [query, sortedBy, direction] = ["", null, 1];

  const heading = (column) => {
    const sort = () => {
      direction = column === sortedBy ? -direction : column.kind === "number" ? -1 : 1;
      sortedBy = column;
      const {scrollLeft} = view.querySelector(".scroll");
      show();
      view.querySelector(".scroll").scrollLeft = scrollLeft;
      view.querySelector("[aria-sort] button").focus({preventScroll: true});
    };
    const order = column === sortedBy && (direction > 0 ? "ascending" : "descending");
    return element(
      `th.${column.kind ?? ""}`,
      {"aria-sort": order},
      element("button", {onclick: sort}, column.title),
    );
  };
  // What is not known comes last either way.
  const compare = (a, b) =>
    isKnown(a) && isKnown(b) ? direction * compareValues(a, b) : isKnown(b) - isKnown(a);
  const show = () => {
    const isChosen = (trial) => [...chosen].every(([name, value]) => value === null || trial[name] === value);
    const {test, notes} = trialFilter(report, fields, query);
    const trials = report.trials.filter(isChosen).filter(test);
    if (sortedBy) trials.sort((a, b) => compare(sortedBy.value(a), sortedBy.value(b)));
    fill(
      view,
      notes.map((note) => element("p.notice", {role: "alert"}, note)),
      paged(trials, TRIALS_ON_A_PAGE, "trial", (part) => table(columns, part, heading)),
    );
  };
  const choices = [
    ["Stage", "stage"],
    ["Mode", "mode"],
    ["Cluster", "cluster"],
    ["GPU", "gpu"],
    ["State", "state"],
  ].map(([title, name]) => {
    const values = distinct(report.trials.map((trial) => trial[name]));
    const options = [["all", null], ...values.map((value) => [value, value])];
    return values.length > 1 && choice(title, options, (value) => show(chosen.set(name, value)));
  });
  const search = element("input", {
    type: "search",
    "aria-label": "Filter the trials",
    placeholder: "Filter: any text, or samples_per_s>100 state!=oom",
    oninput: () => show((query = search.value)),
  });
  show();
  return {
    lead: "Choose a heading to sort, or a trial for its details. Only a rate in mode train is that of real training.",
    body: element("div.card", element("div.controls", search, choices), view),
  };
}
