// One trial's telemetry over time.

// Each line has a `label`, the `field` that it shows, a colour's `index`, and may `scale` its values.
function usageChart(trial, {title, note, lines, format, axis}) {
  const {usage} = trial.details;
  const known = lines.filter((line) => usage[line.field]);
  if (known.length === 0) return null;
  const value = ({field, scale = 1}, i) => (isKnown(usage[field][i]) ? usage[field][i] * scale : null);
  const tipAt = (i) => [
    `${duration(usage.seconds[i])} after launch`,
    ...known.map((line) => `${line.label}: ${format(value(line, i))}`),
  ];
  return chartCard({
    title,
    note,
    height: 240,
    describe: () => ({
      type: "line",
      legend: true,
      datasets: known.map((line) => ({
        label: line.label,
        data: usage.seconds
          .map((x, i) => ({x, y: value(line, i), tip: tipAt(i)}))
          .filter((point) => isKnown(point.y)),
        ...lineStyle(seriesColour(line.index), {
          pointRadius: usage.seconds.length > 12 ? 0 : 2.5,
          clip: false,
        }),
      })),
      scales: {x: timeAxis("since launch", usage.seconds.at(-1)), y: axis()},
    }),
    columns: [
      numberColumn("Since launch", (i) => duration(usage.seconds[i])),
      ...known.map((line) => numberColumn(line.label, (i) => format(value(line, i)))),
    ],
    rows: [...usage.seconds.keys()],
  });
}

function usageCharts(trial) {
  const {usage, measurements} = trial.details;
  const cpus = trial.settings.get("resources.cpus");
  const peak = largest([...(usage.ram ?? []), ...(usage.gpu_memory ?? [])]);
  const [unit, size] = peak >= GIBIBYTE ? ["GiB", GIBIBYTE] : ["MiB", 2 ** 20];
  const startup =
    measurements.startup_s >= 0.1
      ? `The first step began after ${duration(measurements.startup_s)}.`
      : "The share of the time spent working.";
  const isActive = (field) => usage[field]?.some((value) => value > 0);
  return [
    usageChart(trial, {
      title: "Utilisation",
      note: startup,
      lines: [
        {label: "GPU", field: "gpu_utilization", index: 2},
        {label: `CPU, of ${counted(cpus, "core")} requested`, field: "cpu_cores", scale: 1 / cpus, index: 0},
      ],
      format: percent,
      axis: () => shareAxis("busy", {suggestedMax: 1}),
    }),
    usageChart(trial, {
      title: "Memory",
      note: "RAM leaves out the file cache.",
      lines: [
        {label: "GPU memory", field: "gpu_memory", scale: 1 / size, index: 2},
        {label: "RAM", field: "ram", scale: 1 / size, index: 0},
      ],
      format: orUnknown((amount) => bytes(amount * size)),
      axis: () => valueAxis(unit),
    }),
    isActive("gpu_power_w") &&
      usageChart(trial, {
        title: "GPU power",
        lines: [{label: "power", field: "gpu_power_w", index: 2}],
        format: orUnknown((watts) => `${figure(watts)} W`),
        axis: () => valueAxis("watts"),
      }),
    measurements.storage_bytes_per_s > 0 &&
      usageChart(trial, {
        title: "Reads from storage",
        lines: [{label: "reads", field: "storage_bytes_per_s", scale: 2 ** -20, index: 1}],
        format: orUnknown((rate) => `${figure(rate)} MiB/s`),
        axis: () => valueAxis("MiB/s"),
      }),
  ];
}

function usageSection(report) {
  if (report.isExport) return {absent: "An export holds no telemetry."};
  const trials = distinct([...report.leaders, ...report.trials]).filter(
    (trial) => trial.details?.usage.seconds,
  );
  if (trials.length === 0) return {absent: "No trial ran for long enough to be sampled."};
  const isPartial = report.trials.some((trial) => isKnown(trial.figures.get("step_s")) && !trial.details);
  return {
    lead: `Sampled by the runner while a trial ran.${isPartial ? ` To stay small, the page keeps this for ${counted(trials.length, "trial")}, the leaders first.` : ""}`,
    body: oneTrialAtATime(report, trials, "div.panels", usageCharts),
  };
}
