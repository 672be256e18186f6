// Each job from its submission to its end.

const JOBS_ON_A_PAGE = 20;

function timelineChart(report, jobs) {
  const {submitted: origin, written} = report.sweep;
  const end = (job) => job.ended ?? written;
  const name = (job) => `${job.job_id ?? "job"}${job.attempt > 1 ? `, attempt ${job.attempt}` : ""}`;
  const title = (job) =>
    `${report.place(job)}: ${name(job)} (${job.state})${job.node ? ` on ${job.node}` : ""}`;
  const bars = (spansOf) =>
    jobs.flatMap((job, index) =>
      spansOf(job).map(([from, to, what]) => ({
        x: [Math.max(0, from - origin), Math.max(0, from - origin, to - origin)],
        y: String(index),
        tip: [title(job), `${what}: ${duration(Math.max(0, to - from))}`, `from ${moment(from)}`],
      })),
    );
  const ofStage = (stage, number) => (job) =>
    job.spans
      .filter((span) => span.stage === number)
      .map((span) => [span.started, span.ended, `stage ${stage.name}, ${counted(span.trials, "trial")}`]);
  const layers = [
    ...report.stages.map((stage, number) => [stage.name, () => seriesColour(number), ofStage(stage, number)]),
    [
      "allocated, no trial",
      () => colour("neutral"),
      (job) => (isKnown(job.started) ? [[job.started, end(job), "allocated in all"]] : []),
    ],
    ["queued", () => faded(colour("neutral")), (job) => [[job.submitted, job.started ?? end(job), "queued"]]],
  ]
    .map(([label, shade, spansOf]) => ({label, shade, data: bars(spansOf)}))
    .filter(({data}) => data.length > 0);
  return plot({
    title: "Job timeline",
    height: heightOfBars(jobs.length, 34),
    describe: () => ({
      type: "bar",
      across: true,
      legend: true,
      datasets: layers.map(({label, shade, data}) => ({
        label,
        data,
        backgroundColor: shade(),
        grouped: false,
        barThickness: 18,
      })),
      scales: {
        x: timeAxis("since the sweep was submitted", largest(jobs.map(end)) - origin),
        y: labelAxis(
          jobs.map((job) => [
            report.place({...job, ranks: job.gpu_count || job.nodes}),
            job.state === "completed" ? name(job) : `${name(job)} · ${job.state}`,
          ]),
        ),
      },
    }),
    columns: [
      textColumn("Job", name),
      textColumn("GPU", (job) => report.place(job)),
      textColumn("State", (job) => badge(job.state)),
      textColumn("Node", (job) => job.node ?? UNKNOWN),
      textColumn("Submitted", (job) => moment(job.submitted)),
      numberColumn("Wait", (job) =>
        isKnown(job.started) ? duration(job.wait_s) : `over ${duration(end(job) - job.submitted)}`,
      ),
      numberColumn("Staging", (job) => duration(job.staging_s)),
      numberColumn("Ran", (job) => duration(isKnown(job.started) ? end(job) - job.started : null)),
    ],
    rows: jobs,
  });
}

function timelineSection(report) {
  const {rows, count} = report.allocations;
  if (report.isExport) return {absent: "An export holds no jobs."};
  if (count === 0) return {absent: "No job has been submitted."};
  return {
    lead: `Trials share a job, so that the queue is paid for once.${count > rows.length ? ` These are the first ${rows.length} of ${figure(count)} allocations.` : ""}`,
    body: element(
      "figure.card",
      paged(rows, JOBS_ON_A_PAGE, "allocation", (jobs) => timelineChart(report, jobs)),
    ),
  };
}
