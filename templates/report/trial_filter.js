// The filter above the table of trials.

const SIGNS = {"=": [0], "==": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1]};
const LABELS = ["id", "stage", "mode", "cluster", "gpu", "state", "cause", "flags", "cache", "job_id"];
const SIZE_UNITS = ["k", "m", "g", "t"].flatMap((letter, i) =>
  ["", "b", "ib"].map((ending) => [letter + ending, 1024 ** (i + 1)]),
);
const DURATION_UNITS = new Map([["ms", 0.001], ["min", 60], ...TIME_UNITS]);
const UNITS = {
  seconds: DURATION_UNITS,
  wait: DURATION_UNITS,
  share: new Map([["%", 0.01]]),
  bytes: new Map(SIZE_UNITS),
  "bytes/s": new Map(SIZE_UNITS),
};

// All that trials can be compared by. Each has its `names`, a `value(trial)` and perhaps a `unit`.
function filterFields(report) {
  const namesIn = (keysOf) => distinct(report.trials.flatMap((trial) => [...keysOf(trial)]));
  const measured = (trial, name) =>
    Object.hasOwn(trial.details?.measurements ?? {}, name) ? trial.details.measurements[name] : null;
  return [
    ...LABELS.map((name) => ({
      names: name === "id" ? ["trial", name] : [name],
      value: (trial) => trial[name],
    })),
    ...namesIn((trial) => trial.settings.keys()).map((name) => ({
      names: [settingName(name), name],
      value: (trial) => trial.settings.get(name),
      unit: name === "resources.mem" ? "bytes" : undefined,
    })),
    ...distinct([
      ...report.figureNames,
      ...namesIn((trial) => Object.keys(trial.details?.measurements ?? {})),
    ]).map((name) => ({
      names: [name, measure(name).title],
      value: (trial) => trial.figures.get(name) ?? measured(trial, name),
      unit: measure(name).unit,
      isPartial:
        !report.figureNames.includes(name) &&
        report.trials.some((trial) => isKnown(trial.figures.get("step_s")) && !trial.details),
    })),
  ];
}

// NaN unless it is a number, with commas between thousands and a unit that suits the field if any.
function parseAmount(text, unit) {
  const [, digits, suffix] = text.replace(/,(?=\d{3})/g, "").match(/^(-?[\d.]+(?:e[-+]?\d+)?)(.*)$/) ?? [];
  return Number(digits) * (suffix ? UNITS[unit]?.get(suffix) : 1);
}

function unknownField(fields, name) {
  const bare = (text) => text.toLowerCase().replace(/[^a-z0-9]/g, "");
  const near = distinct(fields.map(({names}) => names[0])).filter(
    (known) =>
      bare(name) &&
      (bare(known).includes(bare(name)) || (bare(known).length > 2 && bare(name).includes(bare(known)))),
  );
  return `No trial has ${name}.${near.length > 0 ? ` Did you mean ${near.slice(0, 3).join(" or ")}?` : ""}`;
}

// Its `test(trial)`, and a `note` for the reader if there is one. A word that is at fault keeps no trial.
function wordFilter(report, fields, word) {
  const textOf = (value) => String(value ?? "").toLowerCase();
  const [, name, operator, wanted] = word.match(/^(.+?)([<>!=]?=|[<>])(.*)$/) ?? [];
  const texts = (trial) => [...LABELS.map((label) => trial[label]), ...trial.settings.values()].map(textOf);
  const hasWord = (trial) => texts(trial).some((text) => text.includes(word));
  if (!name) return {test: hasWord};
  const field = fields.find(({names}) => names.some((known) => known.toLowerCase() === name));
  if (!field) return {test: hasWord, note: !report.trials.some(hasWord) && unknownField(fields, name)};
  if (!wanted) return {test: () => true};
  const amount = parseAmount(wanted, field.unit);
  const values = report.trials.map(field.value).filter(isKnown);
  if (Number.isNaN(amount) && values.length > 0 && values.every((value) => typeof value === "number"))
    return {
      test: () => false,
      note: `${name} is a number, and ${wanted} is not a number or not in its unit.`,
    };
  const test = (trial) => {
    const value = field.value(trial);
    const order = typeof value === "number" ? value - amount : naturally.compare(textOf(value), wanted);
    return isKnown(value) && SIGNS[operator].includes(Math.sign(order));
  };
  return {
    test,
    note: field.isPartial && `To stay small, the page keeps ${name} only for its leading trials.`,
  };
}

// Every word must hold. One such as batch_size>=64 compares a field; any other is looked for in all text.
function trialFilter(report, fields, query) {
  const words = query
    .toLowerCase()
    .replace(/\s*([<>!=]?=|[<>])\s*/g, "$1")
    .split(/\s+/)
    .filter(Boolean);
  const filters = words.map((word) => wordFilter(report, fields, word));
  return {
    test: (trial) => filters.every(({test}) => test(trial)),
    notes: filters.map(({note}) => note).filter(Boolean),
  };
}
