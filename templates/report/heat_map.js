// A stage's results over two of its parameters, or over one and the GPU types.

const MOST_CELLS_ON_AN_AXIS = 16;

// Its `labels`, and the index of a configuration among them. Many values share a cell with their neighbours.
function heatAxis(title, all, valueOf, format) {
  const values = distinct(all.map(valueOf)).sort(compareValues);
  const size = Math.ceil(values.length / MOST_CELLS_ON_AN_AXIS);
  const indexes = new Map(values.map((value, i) => [value, Math.floor(i / size)]));
  const labels = groups(values, (value) => indexes.get(value)).map((shared) =>
    distinct([shared[0], shared.at(-1)])
      .map(format)
      .join("–"),
  );
  return {title, labels, indexOf: (one) => indexes.get(valueOf(one))};
}

function heatCell(report, members, {figureName, score, low, high, top}) {
  if (members.length === 0) return element("td");
  const {title, format} = measure(figureName);
  const best = bestOf(members, score);
  const tooLarge = members.filter(({trial}) => trial.state === "oom");
  const shown = best ?? tooLarge[0] ?? members[0];
  const {trial} = shown;
  const open = () => showTrial(report, trial);
  const cell = element("td", {
    tabindex: 0,
    onclick: open,
    onkeydown: (event) => {
      if (event.key !== "Enter") return;
      // Or the same press would close the dialog.
      event.preventDefault();
      open();
    },
  });
  const lines = [report.describe(trial)];
  if (best) {
    const share = high > low ? (shown.value - low) / (high - low) : 1;
    cell.style.backgroundColor = `color-mix(in srgb, var(--heat-high) ${Math.round(100 * share)}%, var(--heat-low))`;
    cell.style.color = share < 0.7 ? "var(--text)" : "var(--card)";
    cell.classList.toggle("best", shown === top);
    cell.classList.toggle("some-oom", tooLarge.length > 0);
    fill(cell, trial.state === "pruned" && "≈", format(shown.value));
    lines.push(
      ...(figureName === "samples_per_s" ? describeRate(shown) : [`${title}: ${format(shown.value)}`]),
    );
    if (trial.state === "pruned") lines.push("stopped early, having lost");
  } else {
    cell.className = trial.state === "oom" ? "oom" : TONES.has(trial.state) && trial.cause ? "failed" : "";
    fill(cell, trial.state === "oom" ? "OOM" : trial.state === "done" ? UNKNOWN : trial.state);
    lines.push(trial.cause ?? `no ${title}`);
  }
  if (members.length > 1) {
    lines.push(
      `one of ${counted(members.length, "configuration")} here${tooLarge.length > 0 ? `; ${figure(tooLarge.length)} ran out of memory` : ""}`,
    );
  }
  return withTip(cell, () => lines);
}

function heatTable(report, title, members, down, across, scale) {
  const cells = down.labels.map(() => across.labels.map(() => []));
  for (const one of members) cells[down.indexOf(one)][across.indexOf(one)].push(one);
  const label = (text, scope) => element("th", {scope, title: text}, shortened(text, 24));
  return element(
    "div.card",
    title && element("h3", title),
    element(
      "div.scroll",
      element(
        "table.heat",
        element(
          "thead",
          element("tr", element("th"), element("th.axis", {colspan: across.labels.length}, across.title)),
          element(
            "tr",
            element("th.axis-of-rows", down.title),
            across.labels.map((text) => label(text, "col")),
          ),
        ),
        element(
          "tbody",
          cells.map((row, i) =>
            element(
              "tr",
              label(down.labels[i], "row"),
              row.map((shared) => heatCell(report, shared, scale)),
            ),
          ),
        ),
      ),
    ),
  );
}

function heatMaps(report, trials, {stage, across, down, figureName}) {
  const all = configurations(report, trials, figureName);
  const isObjective = figureName === stage.objective.metric;
  const score = (one) => (isObjective && !stage.objective.maximize ? -one.value : one.value);
  const axis = (name) =>
    heatAxis(
      settingName(name),
      all,
      ({trial}) => trial.settings.get(name),
      (value) => settingValue(name, value),
    );
  const place = ({trial}) => report.place(trial);
  const [columns, rows] = [axis(across), down ? axis(down) : heatAxis("GPU", all, place, String)];
  const cells = groups(all, (one) => [place(one), rows.indexOf(one), columns.indexOf(one)]);
  const shown = cells.map((members) => bestOf(members, score)).filter(Boolean);
  const values = shown.map((one) => one.value);
  const top = isObjective && bestOf(shown, score);
  const scale = {figureName, score, top, low: smallest(values), high: largest(values)};
  const {title, format} = measure(figureName);
  const tables = down
    ? groups(all, place).map((members) => heatTable(report, place(members[0]), members, rows, columns, scale))
    : [heatTable(report, null, all, rows, columns, scale)];
  return [
    element("div.heats", tables),
    element(
      "div.controls",
      values.length > 0 &&
        element("span", format(scale.low), element("span.swatch.scale"), `${format(scale.high)} ${title}`),
      Boolean(top) &&
        element("span", element("span.swatch.best"), stage.objective.maximize ? "highest" : "lowest"),
      element("span", element("span.swatch.oom"), "out of memory"),
      cells.length < all.length &&
        element(
          "span",
          `A cell shows the ${isObjective ? "best" : "highest"} of its configurations, with a red corner if others ran out of memory.`,
        ),
    ),
  ];
}

function heatMapSection(report) {
  // An adaptive search has not yet chosen the values of its pending trials.
  const trialsOf = (stage) =>
    report.trials.filter((trial) => trial.stage === stage.name && trial.settings.size > 0);
  const stages = report.stages.filter((stage) => stage.swept.length > 0 && trialsOf(stage).length > 0);
  if (stages.length === 0) return {absent: "No stage that sweeps a parameter has begun."};
  const view = element("div.stack");
  const startingView = (stage) => ({
    stage,
    across: stage.swept[0],
    down: stage.swept[1] ?? null,
    figureName: stage.objective.metric,
  });
  const show = (state) => {
    const trials = trialsOf(state.stage);
    const names = state.stage.swept.map((name) => [settingName(name), name]);
    const figures = report.figureNames.filter(
      (name) =>
        name === state.figureName ||
        (name !== "wait_s" && trials.some((trial) => isKnown(trial.figures.get(name)))),
    );
    const change = (changes) => {
      const focused = document.activeElement.name;
      show({...state, ...changes});
      view.querySelector(`select[name="${focused}"]`)?.focus();
    };
    fill(
      view,
      element(
        "div.controls",
        choice(
          "Stage",
          stages.map((stage) => [stage.name, stage]),
          (stage) => change(startingView(stage)),
          state.stage,
        ),
        choice(
          "Columns",
          names,
          (across) => change({across, down: across === state.down ? state.across : state.down}),
          state.across,
        ),
        choice(
          "Rows",
          [...names.filter(([, name]) => name !== state.across), ["GPU type", null]],
          (down) => change({down}),
          state.down,
        ),
        choice(
          "Show",
          figures.map((name) => [measure(name).title, name]),
          (figureName) => change({figureName}),
          state.figureName,
        ),
      ),
      heatMaps(report, trials, state),
    );
  };
  // The stage that has the most to show, and of equals the last.
  const interest = (stage) => 2 * (stage.mode !== "noop") + (stage.swept.length > 1);
  show(startingView(stages.reduce((a, b) => (interest(b) >= interest(a) ? b : a))));
  return {lead: "Every configuration that a stage tried. Choose a cell to see its trial.", body: view};
}
