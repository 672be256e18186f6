// GPU types side by side: their rates, and what the queue makes of them.

const rateOf = (result) => ({
  value: result.samples_per_s,
  low: result.ci95?.[0],
  high: result.ci95?.[1],
  runs: result.repeats,
});
const rated = (results) => results.filter((result) => isKnown(result.samples_per_s));

// The first result on the same GPU type, if a later stage did better. Those are what is alike across types.
function beforeTuning(report, best) {
  const first = rated(report.winners).find((winner) => {
    const stage = report.stage(winner.stage);
    return (
      winner.cluster === best.cluster &&
      winner.gpu === best.gpu &&
      stage.mode === best.mode &&
      !stage.baseline &&
      !stage.profiled
    );
  });
  return first?.stage === best.stage || report.stage(best.stage).baseline ? undefined : first;
}

function gpusSection(report) {
  const best = rated(report.best);
  if (best.length === 0) return {absent: "No trial has a rate."};
  const rows = best.flatMap((result) => [result, beforeTuning(report, result)].filter(Boolean));
  const settings = (result) => describeSettings(report.trialOf(result), report.swept);
  const flags = (result) => report.trialOf(result).flags;
  const fastest = best[0].samples_per_s;
  const bar = (result, index) => ({
    ...rateOf(result),
    x: result.samples_per_s,
    y: String(index),
    caption: figure(result.samples_per_s),
    tip: [
      `${report.place(result)}, stage ${result.stage}`,
      ...describeRate(rateOf(result)),
      settings(result),
      flags(result),
    ].filter(Boolean),
  });
  const hasUntuned = rows.length > best.length;
  const chart = chartCard({
    title: `Samples per second in mode ${best[0].mode}`,
    note:
      hasUntuned &&
      "A faint bar is the same type in an earlier stage. Compare bars of one stage to compare the hardware alone.",
    height: heightOfBars(rows.length, 38) - 30,
    describe: () => ({
      type: "bar",
      across: true,
      room: 52,
      datasets: [
        {
          label: "samples/s",
          data: rows.map(bar),
          backgroundColor: rows.map((row) =>
            best.includes(row) ? report.colourOf(row.gpu) : faded(report.colourOf(row.gpu)),
          ),
          borderRadius: 3,
          maxBarThickness: 24,
        },
      ],
      scales: {
        x: valueAxis("samples/s", figure, {suggestedMax: largest(rows.map((row) => rateOf(row).high ?? 0))}),
        y: labelAxis(rows.map((row) => [report.place(row), `stage ${row.stage}`])),
      },
    }),
    columns: [
      textColumn("GPU", (row) => report.place(row)),
      textColumn("Stage", (row) => row.stage + (row.provisional ? " (unfinished)" : "")),
      numberColumn("samples/s", (row) => figure(row.samples_per_s)),
      numberColumn("95% interval", (row) => interval(rateOf(row).low, rateOf(row).high)),
      numberColumn("Of the fastest", (row) => percent(row.samples_per_s / fastest)),
      proseColumn("Settings", settings),
      proseColumn("Flags", flags),
    ],
    rows,
  });
  const objective = best[0].objective.metric;
  return {
    lead: `The best configuration found on each type${objective === "samples_per_s" ? "" : `, judged by ${objective}`}. Whiskers are 95% intervals.`,
    body: chart,
  };
}

function waitScatter(report, candidates, source) {
  const wait = (row) =>
    `${row.wait_is_at_least ? "at least " : ""}${duration(row.wait_s)}${row.wait_count > 0 ? `, from ${counted(row.wait_count, "job")}` : ""}`;
  const point = (row) => ({
    ...rateOf(row),
    x: row.wait_s,
    y: row.samples_per_s,
    caption: shortened(report.place(row), 28),
    tip: [report.place(row), ...describeRate(rateOf(row)), `wait: ${wait(row)}`],
  });
  const style = (row) =>
    POINT_STYLES[report.clusters.findIndex(({name}) => name === row.cluster) % POINT_STYLES.length];
  return chartCard({
    title: "Speed and queue wait",
    note: `Up and to the left is better. ${source}`,
    describe: () => ({
      type: "scatter",
      datasets: candidates.map((row) => ({
        label: report.place(row),
        data: [point(row)],
        ...lineStyle(report.colourOf(row.gpu), {
          pointRadius: 6,
          pointHoverRadius: 8,
          pointStyle: style(row),
          clip: false,
        }),
      })),
      scales: {
        x: timeAxis("wait in the queue", largest(candidates.map((row) => row.wait_s))),
        y: valueAxis("samples/s", figure, {grace: "5%"}),
      },
    }),
    columns: [
      textColumn("GPU", (row) => report.place(row)),
      numberColumn("samples/s", (row) => figure(row.samples_per_s)),
      numberColumn("Wait", wait),
    ],
    rows: candidates,
  });
}

function timeToFinish(report, candidates) {
  const soonest = smallest(candidates.map((row) => row.total_s));
  // A CPU that takes fifty times as long would flatten the bars that matter.
  const isNear = (row) => row.total_s <= 10 * soonest;
  const rows = [...candidates].sort((a, b) => a.total_s - b.total_s);
  const [near, far] = [rows.filter(isNear), rows.filter((row) => !isNear(row))];
  const running = (row) => row.run_s;
  const waiting = (row) => row.total_s - row.run_s;
  const bars = (seconds, caption) =>
    near.map((row, index) => ({
      x: seconds(row),
      y: String(index),
      caption: caption && duration(row.total_s),
      tip: [
        report.place(row),
        `done in ${duration(row.total_s)}`,
        `training: ${duration(running(row))}`,
        `queue and set-up: ${duration(waiting(row))}`,
      ],
    }));
  return chartCard({
    title: `Time to finish ${figure(report.advice.work.samples)} samples`,
    note: `The faint part is queue and set-up.${far.length > 0 ? ` Left out as far slower: ${far.map((row) => report.place(row)).join(", ")}.` : ""}`,
    height: Math.max(280, heightOfBars(near.length, 30)),
    describe: () => ({
      type: "bar",
      across: true,
      legend: false,
      room: 56,
      datasets: [
        {
          label: "queue and set-up",
          data: bars(waiting, false),
          backgroundColor: faded(colour("neutral")),
          maxBarThickness: 24,
        },
        {
          label: "training",
          data: bars(running, true),
          backgroundColor: near.map((row) => report.colourOf(row.gpu)),
          maxBarThickness: 24,
        },
      ],
      scales: {
        x: timeAxis("from submission", near.at(-1).total_s, {stacked: true}),
        y: labelAxis(
          near.map((row) => report.place(row)),
          null,
          {stacked: true},
        ),
      },
    }),
    columns: [
      textColumn("GPU", (row) => report.place(row)),
      numberColumn("Queue and set-up", (row) => duration(waiting(row))),
      numberColumn("Training", (row) => duration(running(row))),
      numberColumn("Done in", (row) => duration(row.total_s)),
    ],
    rows,
  });
}

function costSection(report) {
  const unit = report.answer("cost")?.figures.cost_unit;
  const candidates = (report.answer("which_gpu")?.figures.candidates ?? []).filter(
    (row) => row.cost > 0 && row.cost_unit === unit,
  );
  if (candidates.length < 2) return {};
  const cost = (row) => `${figure(row.cost)} ${unit}`;
  const point = (row) => ({
    x: row.total_s,
    y: row.cost,
    caption: shortened(report.place(row), 28),
    tip: [report.place(row), `done in ${duration(row.total_s)}`, cost(row)],
  });
  const chart = chartCard({
    title: `Time and cost of ${report.knowsWork ? `${figure(report.advice.work.samples)} samples` : "what the fastest trains in a day"}`,
    note: "Down and to the left is better.",
    describe: () => ({
      type: "scatter",
      datasets: candidates.map((row) => ({
        label: report.place(row),
        data: [point(row)],
        ...lineStyle(report.colourOf(row.gpu), {pointRadius: 6, pointHoverRadius: 8, clip: false}),
      })),
      scales: {
        x: timeAxis("time to finish", largest(candidates.map((row) => row.total_s))),
        y: valueAxis(unit, figure, {grace: "5%"}),
      },
    }),
    columns: [
      textColumn("GPU", (row) => report.place(row)),
      numberColumn("Done in", (row) => duration(row.total_s)),
      numberColumn("Cost", cost),
    ],
    rows: candidates,
  });
  return {lead: report.answer("cost").summary, body: chart};
}

function waitsSection(report) {
  const advised = rated(report.answer("which_gpu")?.figures.candidates ?? []);
  const [expected, seen] = [advised, rated(report.best)].map((rows) =>
    rows.filter((row) => isKnown(row.wait_s)),
  );
  if (advised.length + seen.length === 0) return {absent: "No result has a known wait."};
  const scatter =
    expected.length > 0
      ? waitScatter(report, expected, "Each wait is the median that the advice uses.")
      : seen.length > 0 && waitScatter(report, seen, "Each wait is that of the job that measured it.");
  return {
    lead: `A faster GPU pays only if the job is long enough to make up for its queue.${report.knowsWork ? "" : " For the time to finish your job, give trawl report its --samples or --epochs."}`,
    body: panels(scatter, advised.length > 0 && report.knowsWork && timeToFinish(report, advised)),
  };
}
