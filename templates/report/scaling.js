// What more ranks and nodes bring.

function scalingChart(series, {title, field, format, axis, ideal}) {
  const sizes = distinct(series.flat().map((row) => row.ranks)).sort(compareValues);
  const point = (row) => ({
    x: row.ranks,
    y: row[field],
    tip: [
      `${row.series}: ${counted(row.ranks, "rank")} on ${counted(row.nodes, "node")}`,
      ...describeRate(rateOf(row)),
      `speed-up ${times(row.speedup)}, efficiency ${percent(row.efficiency)}`,
    ],
  });
  const guides = distinct(series.map(([first]) => first.ranks)).map((base) =>
    sizes
      .filter((ranks) => ranks >= base)
      .map((ranks) => ({x: ranks, y: ideal(ranks / base), tip: ["Ideal", format(ideal(ranks / base))]})),
  );
  const describe = () => ({
    type: "line",
    datasets: [
      ...series.map((rows, i) => ({
        label: rows[0].series,
        data: rows.filter((row) => isKnown(row[field])).map(point),
        ...seriesStyle(i, rows.length),
      })),
      ...guides.map((data) => ({label: "ideal", data, ...guideStyle()})),
    ],
    scales: {
      x: valueAxis("ranks", figure, {
        beginAtZero: false,
        min: sizes[0],
        max: sizes.at(-1),
        afterBuildTicks: (scale) => (scale.ticks = sizes.map((value) => ({value}))),
      }),
      y: axis(),
    },
  });
  return HAS_CHARTS && chartCard({title, describe});
}

function scalingSection(report) {
  if (report.scaling.count === 0) return {};
  const perStep = (title, name) => {
    const seconds = (row) => report.trialOf(row).details?.measurements[name];
    return report.scaling.rows.some(seconds) ? [numberColumn(title, (row) => stepTime(seconds(row)))] : [];
  };
  const series = groups(report.scaling.rows, (row) => row.series).map((rows) =>
    rows.sort((a, b) => a.ranks - b.ranks),
  );
  return {
    lead:
      "Weak scaling keeps each rank's batch, and strong scaling the global batch. A size pays if it finishes the real job sooner " +
      `than all smaller ones, queue included.${series.length < report.scaling.count ? ` These are the fastest ${series.length} of ${figure(report.scaling.count)} series.` : ""}`,
    body: [
      panels(
        scalingChart(series, {
          title: "Speed-up",
          field: "speedup",
          format: times,
          ideal: (ratio) => ratio,
          axis: () => valueAxis("speed-up", times),
        }),
        scalingChart(series, {
          title: "Efficiency",
          field: "efficiency",
          format: percent,
          ideal: () => 1,
          axis: () => shareAxis("share of the ideal speed-up"),
        }),
      ),
      element(
        "div.card",
        table(
          [
            proseColumn("Series", (row) => row.series),
            textColumn("Kind", (row) => row.kind),
            numberColumn("Nodes", (row) => figure(row.nodes)),
            numberColumn("Ranks", (row) => figure(row.ranks)),
            numberColumn("samples/s", (row) => figure(row.samples_per_s)),
            numberColumn("Speed-up", (row) => times(row.speedup)),
            numberColumn("Efficiency", (row) => percent(row.efficiency)),
            ...perStep("Communication a step", "communication_s"),
            ...perStep("Not hidden", "exposed_s"),
            numberColumn("Wait", (row) => duration(row.wait_s)),
            numberColumn("Done in", (row) => duration(row.total_s)),
            textColumn("Pays", (row) => orUnknown((pays) => (pays ? "yes" : "no"))(row.pays)),
          ],
          series.flat(),
        ),
      ),
    ],
  };
}
