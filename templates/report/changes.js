// What makes the program faster: the rungs of the ladder, and its slow lines.

function speedUpsSection(report) {
  const rungs = report.answer("speed_ups")?.figures.rungs ?? [];
  const measured = rungs.filter((rung) => isKnown(rung.ratio));
  if (measured.length === 0) return {};
  const gain = (ratio) => (isKnown(ratio) ? 100 * (ratio - 1) : undefined);
  const times = (rung) => `${figure(rung.ratio)}×`;
  const outcome = (rung) => (rung.kept ? "kept" : (rung.reason ?? "not kept"));
  const bar = (rung, index) => ({
    x: gain(rung.ratio),
    y: String(index),
    value: gain(rung.ratio),
    low: gain(rung.ci95?.[0]),
    high: gain(rung.ci95?.[1]),
    tip: [rung.change, `${times(rung)} the rate without it`, outcome(rung)],
  });
  const bars = measured.map(bar);
  const chart = chartCard({
    title: "Change in samples per second",
    note: "A faint bar is a change that was not kept.",
    height: heightOfBars(measured.length) - 30,
    describe: () => ({
      type: "bar",
      across: true,
      legend: false,
      datasets: [
        {
          label: "gain",
          data: bars,
          backgroundColor: measured.map((rung) => (rung.kept ? colour("accent") : faded(colour("neutral")))),
          borderRadius: 3,
          maxBarThickness: 24,
        },
      ],
      scales: {
        x: valueAxis("gain", (value) => `${figure(value)}%`, {
          suggestedMin: smallest(bars.map(({low, x}) => low ?? x)),
          suggestedMax: largest(bars.map(({high, x}) => high ?? x)),
        }),
        y: labelAxis(measured.map((rung) => rung.change)),
      },
    }),
    columns: [
      textColumn("Change", (rung) => rung.change),
      numberColumn("Rate", (rung) => (isKnown(rung.ratio) ? times(rung) : "")),
      numberColumn("95% interval", (rung) => interval(rung.ci95?.[0], rung.ci95?.[1])),
      numberColumn("Compiling", (rung) => (isKnown(rung.compile_s) ? duration(rung.compile_s) : "")),
      proseColumn("Outcome", outcome),
    ],
    rows: rungs,
  });
  return {
    lead: "Each change was tried on top of those that had been kept before it. Whiskers are 95% intervals.",
    body: chart,
  };
}

function slowLinesSection(report) {
  const answer = report.answer("slow_code");
  if (!answer) return {};
  if (answer.figures.lines.length === 0) return {absent: answer.summary};
  const columns = [
    numberColumn("Share of the step", (line) => percent(line.share)),
    textColumn("Line", (line) =>
      element("span", {title: line.file}, `${line.file.split("/").at(-1)}:${line.line}`),
    ),
    proseColumn("Source", (line) => element("code", line.source)),
    proseColumn("What to do", (line) => line.fix),
  ];
  return {
    lead: "The share is what removing the line would save.",
    body: element("div.card", table(columns, answer.figures.lines)),
  };
}
