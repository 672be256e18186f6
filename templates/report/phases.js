// Where a step's time goes, for the winners of the stages.

const MOST_PHASE_BARS = 8;
// The built-in worker's loader does these on threads of its own, beside the step.
const LOADER_PHASES = ["read", "decode", "transform", "collate"];
const STEP_PHASES = ["data_wait", "copy", "forward", "backward", "communication", "optimizer"];
const REST_OF_STEP = "the rest";

function phasesOf(report, trial) {
  const isBuiltin = report.clusters.find(({name}) => name === trial.cluster).command.length === 0;
  const timed = Object.entries(trial.details?.measurements ?? {})
    .filter(([name, seconds]) => name.startsWith("phase.") && isKnown(seconds))
    .map(([name, seconds]) => [name.slice("phase.".length), seconds]);
  const isBeside = ([name]) => isBuiltin && LOADER_PHASES.includes(name);
  const [step, within] = [trial.figures.get("step_s"), new Map(timed.filter((phase) => !isBeside(phase)))];
  const rest = step - sum([...within.values()]);
  if (within.size > 0 && rest > 0.005 * step) within.set(REST_OF_STEP, rest);
  return {trial, step, within, beside: new Map(timed.filter(isBeside)), overlaps: rest < -0.05 * step};
}

// `part` is "within" or "beside". `length` gives a bar's length from a row and its seconds.
function phaseChart(report, rows, part, {title, note, order, palette, length, axis, caption}) {
  const rank = (name) =>
    name === REST_OF_STEP ? Infinity : order.includes(name) ? order.indexOf(name) : order.length;
  const names = distinct(rows.flatMap((row) => [...row[part].keys()])).sort((a, b) => rank(a) - rank(b));
  const unusual = names.filter((name) => !order.includes(name));
  const inUse = names.map((name) => palette[order.indexOf(name)]);
  const spare = [...Array(SERIES_COLOURS).keys()].filter((index) => !inUse.includes(index));
  const shade = (name) =>
    name === REST_OF_STEP
      ? faded(colour("neutral"))
      : seriesColour(palette[order.indexOf(name)] ?? spare[unusual.indexOf(name) % spare.length]);
  const label = ({trial}) => [
    report.place(trial),
    [trial.stage, describeSettings(trial, report.stage(trial.stage).swept)].filter(Boolean).join(": "),
  ];
  const bars = (name) =>
    rows.map((row, index) => {
      const seconds = row[part].get(name) ?? 0;
      const share = part === "within" ? `, ${percent(seconds / row.step)} of the step` : "";
      return {
        x: length(row, seconds),
        y: String(index),
        caption: name === names.at(-1) && caption(row),
        tip: [report.describe(row.trial), `${name}: ${stepTime(seconds)}${share}`],
      };
    });
  return chartCard({
    title,
    note,
    height: heightOfBars(rows.length, 38),
    describe: () => ({
      type: "bar",
      across: true,
      legend: true,
      room: 62,
      datasets: names.map((name) => ({
        label: name,
        data: bars(name),
        backgroundColor: shade(name),
        maxBarThickness: 24,
      })),
      scales: {x: {...axis(), stacked: true}, y: labelAxis(rows.map(label), null, {stacked: true})},
    }),
    columns: [
      proseColumn("Trial", (row) => report.describe(row.trial)),
      numberColumn("Step", (row) => stepTime(row.step)),
      ...names.map((name) => numberColumn(name, (row) => stepTime(row[part].get(name)))),
    ],
    rows,
  });
}

function phasesSection(report) {
  const isTelling = (trial) => {
    const {baseline, mode} = report.stage(trial.stage);
    return baseline || mode === "noop" || report.best.some((result) => report.trialOf(result) === trial);
  };
  const leaders = new Set(report.leaders);
  const areFew = leaders.size <= MOST_PHASE_BARS;
  const rows = report.trials
    .filter((trial) => leaders.has(trial) && (areFew || isTelling(trial)))
    .map((trial) => phasesOf(report, trial))
    .filter((row) => row.step > 0);
  // A step that only loads is all waiting.
  const stepped = rows.filter((row) => row.within.size > 0 && report.stage(row.trial.stage).mode !== "noop");
  const loaded = rows.filter((row) => row.beside.size > 0);
  if (stepped.length + loaded.length === 0) return {absent: "No winning trial reported phases."};
  const overlaps = stepped.some((row) => row.overlaps);
  return {
    lead: `For ${areFew ? "the winners of each stage" : "the baseline and the best on each GPU type"}. In data_wait, the model stands idle for want of a batch.`,
    body: [
      stepped.length > 0 &&
        phaseChart(report, stepped, "within", {
          title: "Share of a step",
          note: `A step's whole time is at the end of its bar.${overlaps ? " A bar past 100% has phases that overlap." : ""}`,
          order: STEP_PHASES,
          palette: [1, 3, 0, 4, 6, 2],
          length: (row, seconds) => seconds / row.step,
          axis: () => shareAxis("share of the step", overlaps ? {} : {max: 1}),
          caption: (row) => stepTime(row.step),
        }),
      loaded.length > 0 &&
        phaseChart(report, loaded, "beside", {
          title: "The loader's work on a batch",
          note: "Summed over its threads. They work beside the step, so this is no part of the time above.",
          order: LOADER_PHASES,
          palette: [5, 6, 7, 3],
          length: (row, seconds) => seconds,
          axis: () => valueAxis("thread time for each batch", stepTime),
          caption: (row) => stepTime(sum([...row.beside.values()])),
        }),
    ],
  };
}
