// The table of trials, and one trial in full.

const TRIALS_ON_A_PAGE = 25;

function showTrial(report, trial) {
  const {params = {}, measurements, cause = trial.cause} = trial.details ?? {};
  const listing = (title, pairs) =>
    pairs.length > 0 &&
    table([proseColumn(title, ([name]) => name), proseColumn("Value", ([, value]) => value)], pairs);
  const settings = new Map([...Object.entries(params), ...trial.settings]);
  const figures = new Map([...trial.figures, ...Object.entries(measurements ?? {})]);
  const facts = [trial.job_id && `job ${trial.job_id}`, trial.cache && `${trial.cache} cache`, trial.flags];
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
        [`Stage ${trial.stage}`, `${trial.gpu} on ${trial.cluster}`, ...facts].filter(Boolean).join(" · "),
      ),
      cause && element("p.notice", cause),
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
      element("p.small", `Its output: trawl logs ${report.sweep.id} ${trial.id}`),
    ),
  );
  tip.hidden = true;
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

// Beside what table() takes, a column has the `value` to sort and filter by, and its `name` in a filter.
function trialColumns(report) {
  const label = (name, cell = (trial) => trial[name]) => ({
    ...textColumn(name, cell),
    name,
    value: (trial) => trial[name],
  });
  const setting = (name) => {
    const value = (trial) => trial.settings.get(name);
    const isText = report.trials.some((trial) => typeof value(trial) === "string");
    const cell = (trial) => settingValue(name, value(trial));
    return {...(isText ? textColumn : numberColumn)(settingName(name), cell), name: settingName(name), value};
  };
  const measured = (name) => {
    const value = (trial) => trial.figures.get(name);
    return {...numberColumn(measure(name).title, (trial) => measure(name).format(value(trial))), name, value};
  };
  const margin = ({figures}) =>
    isKnown(figures.get("ci_low"))
      ? (figures.get("ci_high") - figures.get("ci_low")) / 2 / figures.get("samples_per_s")
      : null;
  const notes = (trial) => [trial.cause, trial.flags].filter(Boolean).join("; ") || null;
  const [rate, ...figures] = report.figureNames.map(measured);
  return [
    {
      ...label("id", (trial) => element("button", {onclick: () => showTrial(report, trial)}, trial.id)),
      title: "trial",
      name: "trial",
    },
    label("stage"),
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
      ...textColumn("notes", (trial) =>
        element("span.small", {title: notes(trial)}, shortened(notes(trial) ?? "", 48)),
      ),
      name: "notes",
      value: notes,
    },
  ].filter((column) => report.trials.some((trial) => isKnown(column.value(trial))));
}

// Every word must hold. One such as batch_size>=64 compares a column; any other is looked for in them all.
function trialFilter(columns, query) {
  const signs = {"=": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1]};
  const tests = query
    .replace(/\s*([<>!]?=|[<>])\s*/g, "$1")
    .split(/\s+/)
    .filter(Boolean)
    .map((word) => {
      const [, name, operator, wanted] = word.match(/^(.+?)([<>!]?=|[<>])(.+)$/) ?? [];
      const column = name && columns.find((one) => one.name === name || one.title === name);
      if (!column) {
        const texts = columns.filter((one) => one.name && !MEASURES.has(one.name));
        return (trial) =>
          texts.some((one) =>
            String(one.value(trial) ?? "")
              .toLowerCase()
              .includes(word.toLowerCase()),
          );
      }
      return (trial) => {
        const value = column.value(trial);
        const order = typeof value === "number" ? value - Number(wanted) : naturally.compare(value, wanted);
        return isKnown(value) && signs[operator].includes(Math.sign(order));
      };
    });
  return (trial) => tests.every((test) => test(trial));
}

function trialsSection(report) {
  if (report.trials.length === 0) return {absent: "None has been planned."};
  const columns = trialColumns(report);
  const view = element("div.stack");
  const chosen = new Map();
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
    const trials = report.trials.filter(isChosen).filter(trialFilter(columns, query));
    if (sortedBy) trials.sort((a, b) => compare(sortedBy.value(a), sortedBy.value(b)));
    fill(
      view,
      paged(trials, TRIALS_ON_A_PAGE, "trial", (part) => table(columns, part, heading)),
    );
  };
  const choices = [
    ["Stage", "stage"],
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
    lead: "Choose a heading to sort, or a trial for all that is known of it.",
    body: element("div.card", element("div.controls", search, choices), view),
  };
}
