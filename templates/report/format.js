// Figures as the terminal shows them. What is not known is a dash.

const UNKNOWN = "–";
const GIBIBYTE = 2 ** 30;
const isKnown = (value) => value !== null && value !== undefined;
const orUnknown = (format) => (value) => (isKnown(value) ? format(value) : UNKNOWN);
const wholeNumbers = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});

const figure = orUnknown((value) =>
  Math.abs(value) < 999.5 ? String(Number(value.toPrecision(3))) : wholeNumbers.format(value),
);
const largeNumbers = new Intl.NumberFormat("en-US", {
  notation: "compact",
  compactDisplay: "long",
  maximumSignificantDigits: 3,
});
const anyFigure = orUnknown((value) => (Math.abs(value) < 1e9 ? figure(value) : largeNumbers.format(value)));
const percent = orUnknown((share) => `${(100 * share).toFixed(Math.abs(share) < 0.0995 ? 1 : 0)}%`);
const times = orUnknown((ratio) => `${figure(ratio)}×`);
const stepTime = orUnknown((seconds) =>
  seconds < 1 ? `${figure(1000 * seconds)} ms` : `${figure(seconds)} s`,
);
const moment = orUnknown(
  (seconds) => `${new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ")} UTC`,
);
const counted = (count, noun) => `${wholeNumbers.format(count)} ${noun}${count === 1 ? "" : "s"}`;
const interval = (low, high) => (isKnown(low) ? `${figure(low)} to ${figure(high)}` : UNKNOWN);
const shortened = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;

const bytes = orUnknown((amount) => {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, amount)) / 10));
  return `${figure(amount / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

const duration = orUnknown((seconds) => {
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const place = TIME_UNITS.findIndex(([, length]) => whole >= length);
  const [[unit, length], [smallUnit, smallLength] = ["", 1]] = TIME_UNITS.slice(place);
  const rest = Math.floor((whole % length) / smallLength);
  return `${Math.floor(whole / length)}${unit}${rest ? rest + smallUnit : ""}`;
});

const FORMATS = {
  seconds: stepTime,
  wait: duration,
  share: percent,
  bytes,
  "bytes/s": orUnknown((rate) => `${bytes(rate)}/s`),
};
const MEASURES = new Map();

function learnMeasures(catalogue) {
  for (const {name, title, unit} of catalogue)
    MEASURES.set(name, {title: title || name, unit, format: unit === "number" ? anyFigure : FORMATS[unit]});
}

// One that is not in the catalogue shows its unit in its name.
function measure(name) {
  const unit = /^phase\.|(?<!_per)_s$/.test(name)
    ? "seconds"
    : /^cuda\..*_peak$|[_.]bytes$/.test(name)
      ? "bytes"
      : "number";
  return MEASURES.get(name) ?? {title: name, unit, format: FORMATS[unit] ?? anyFigure};
}

const settingName = (name) => name.replace(/^resources\./, "");
const settingValue = (name, value) =>
  name === "resources.mem" && typeof value === "number" ? bytes(value) : orUnknown(String)(value);

function describeSettings(trial, names) {
  return names
    .filter((name) => trial.settings.has(name))
    .map((name) => `${settingName(name)}=${settingValue(name, trial.settings.get(name))}`)
    .join(", ");
}

const naturally = new Intl.Collator("en", {numeric: true});

// Numbers come before text.
function compareValues(a, b) {
  if (typeof a === "number" && typeof b === "number") return a - b;
  return (typeof b === "number") - (typeof a === "number") || naturally.compare(a, b);
}
