// Throughput against the number of loader workers, a chart for each cluster.

const WORKERS = "num_workers";
const MOST_LINES_OF_A_STAGE = 6;

const workersOf = ({trial}) => trial.settings.get(WORKERS);

// A line for each GPU type and combination of the other settings. Where those are too many, the best at each count.
function workerLines(report, stage, trials) {
  const others = stage.swept.filter((name) => name !== WORKERS);
  const measured = configurations(report, trials).filter(
    (one) => isKnown(one.value) && isKnown(workersOf(one)),
  );
  const key = ({trial}) => [trial.gpu, describeSettings(trial, others)];
  const isCrowded = others.length > 0 && groups(measured, key).length > MOST_LINES_OF_A_STAGE;
  return groups(measured, isCrowded ? ({trial}) => trial.gpu : key).map((members) => {
    const [gpu, settings] = key(members[0]);
    const points = groups(members, workersOf).map((rivals) => bestOf(rivals));
    return {
      label: [`${stage.name} (${stage.mode})`, gpu, isCrowded ? "best of the other settings" : settings]
        .filter(Boolean)
        .join(" · "),
      points: points.sort((a, b) => compareValues(workersOf(a), workersOf(b))),
    };
  });
}

// The clusters' charts share their scale, up to `top`, and the style of each of the `labels`.
function workersChart(report, {cluster, lines}, top, labels) {
  const counts = distinct(lines.flatMap((line) => line.points.map(workersOf))).sort(compareValues);
  const places = new Map(counts.map((count, index) => [count, String(index)]));
  const point = (one) => ({
    x: places.get(workersOf(one)),
    y: one.value,
    low: one.low,
    high: one.high,
    tip: [report.describe(one.trial), ...describeRate(one)],
  });
  const best = rated(report.best).find((result) => result.cluster === cluster && result.mode !== "noop");
  const guide = () => ({
    label: `fastest in mode ${best.mode} (${best.gpu})`,
    data: counts.map((count) => ({
      x: places.get(count),
      y: best.samples_per_s,
      tip: [report.place(best), ...describeRate(rateOf(best))],
    })),
    ...guideStyle(),
  });
  return chartCard({
    title: cluster,
    height: 300,
    describe: () => ({
      type: "line",
      legend: true,
      datasets: [
        ...lines.map(({label, points}) => ({
          label,
          data: points.map(point),
          ...seriesStyle(labels.indexOf(label), points.length),
        })),
        ...(best ? [guide()] : []),
      ],
      scales: {
        x: labelAxis(counts.map(String), WORKERS),
        y: valueAxis("samples/s", figure, {suggestedMax: top}),
      },
    }),
    columns: [
      proseColumn("Line", (row) => row.label),
      numberColumn(WORKERS, (row) => String(workersOf(row))),
      numberColumn("samples/s", (row) => figure(row.value)),
      numberColumn("95% interval", (row) => interval(row.low, row.high)),
    ],
    rows: lines.flatMap(({label, points}) => points.map((one) => ({label, ...one}))),
  });
}

function workersSection(report) {
  const stages = report.stages.filter((stage) => stage.swept.includes(WORKERS));
  if (stages.length === 0) return {absent: `No stage sweeps ${WORKERS}.`};
  const clusters = groups(report.trials, (trial) => trial.cluster)
    .map((trials) => ({
      cluster: trials[0].cluster,
      lines: stages.flatMap((stage) =>
        workerLines(
          report,
          stage,
          trials.filter((trial) => trial.stage === stage.name),
        ),
      ),
    }))
    .filter(({lines}) => lines.length > 0);
  if (clusters.length === 0) return {absent: `No trial that varies ${WORKERS} has a rate.`};
  const lines = clusters.flatMap((cluster) => cluster.lines);
  const top = largest(lines.flatMap((line) => line.points.map((one) => one.high ?? one.value)));
  const labels = distinct(lines.map((line) => line.label));
  const loadsAlone = stages.some((stage) => stage.mode === "noop");
  return {
    lead: `Where a line flattens, more workers buy nothing.${loadsAlone ? " Mode noop loads data and trains nothing, so it is the most that the loader can feed." : ""}`,
    body: panels(clusters.map((cluster) => workersChart(report, cluster, top, labels))),
  };
}
