// What to know before anything else, the headline figures, and how each stage went.

function notices(report) {
  const {sweep, clusters, total, trials} = report;
  const waiting = report.count("pending", "running");
  const progress =
    total > 0
      ? `${figure(total - waiting)} of the ${counted(total, "trial")} planned so far had ended`
      : "No trial had been planned yet";
  const warnings = [
    sweep.state === "running" &&
      `The sweep was still running when this was written. ${progress}, so the results may change.`,
    ...clusters.map(({name, trouble}) => trouble && `${name}: ${trouble}`),
    trials.length < total &&
      `This page holds ${figure(trials.length)} of the ${counted(total, "trial")}: the fastest of each stage and GPU type, and an even ` +
        "sample of the rest. The advice, the winners and the counts come from all of them. 'trawl export' writes every one.",
    !HAS_CHARTS &&
      "This page has tables in place of charts, because the trawl that wrote it was built without Chart.js. " +
        "Its docs/internals/building.md says how to add that.",
  ];
  return [
    clusters.map(
      ({name, message}) =>
        message && element("p.notice.bad", `The sweep did not succeed on ${name}: ${message}`),
    ),
    warnings.filter(Boolean).map((text) => element("p.notice", text)),
  ];
}

function tiles(report) {
  const tile = (title, value, note) =>
    element(
      "div.card.tile",
      element("span.small", title),
      element("strong", value),
      element("span.small", note),
    );
  const [best] = report.best;
  const gain = report.advice.request?.gain;
  const setbacks = [
    ["oom", "out of memory"],
    ["failed", "failed"],
    ["timeout", "timed out"],
    ["pruned", "stopped early"],
    ["skipped", "skipped"],
    ["cancelled", "cancelled"],
    ["running", "running"],
    ["pending", "pending"],
  ]
    .filter(([state]) => report.count(state) > 0)
    .map(([state, words]) => `${figure(report.count(state))} ${words}`);
  const {count, with_gpus: withGpus, gpu_seconds: gpuSeconds} = report.allocations;
  return element(
    "div.tiles",
    best
      ? tile(
          `Fastest${best.mode === "train" ? "" : ` in mode ${best.mode}`}`,
          figure(best.samples_per_s),
          `samples/s with ${report.place(best)}`,
        )
      : tile("Fastest", UNKNOWN, "no result to rank"),
    gain &&
      tile(
        "Advised over baseline",
        times(gain.ratio),
        gain.beyond_noise
          ? `from ${figure(gain.baseline_samples_per_s)} to ${figure(gain.samples_per_s)} samples/s${gain.confirmed ? ", measured afresh" : ", but no fresh runs confirm it"}`
          : "which is within noise",
      ),
    tile(
      "Trials done",
      `${figure(report.count("done"))} of ${figure(report.total)}`,
      setbacks.join(", ") || counted(report.stages.length, "stage"),
    ),
    !report.isExport &&
      (gpuSeconds > 0
        ? tile("GPU time spent", duration(gpuSeconds), `in ${counted(withGpus, "allocation")}`)
        : tile("Allocations", figure(count), "no GPU time spent")),
  );
}

function stagesSection(report) {
  const ofClusters = (field) =>
    report.clusters.flatMap((cluster) => cluster[field].map((row) => ({...row, cluster: cluster.name})));
  const clusterColumn = report.clusters.length > 1 ? [textColumn("Cluster", (row) => row.cluster)] : [];
  const outcome = ({name, winners: [winner], note}) => {
    const trial = winner && report.trialOf(winner);
    const chosen = trial ? describeSettings(trial, report.stage(name).swept) : "";
    const ties = winner?.ties > 0 && `tied with ${counted(winner.ties, "other")}`;
    return [winner?.gpu, chosen, ties, note].filter(Boolean).join(" · ");
  };
  const stages = table(
    [
      ...clusterColumn,
      textColumn("Stage", (stage) => stage.name),
      textColumn("Mode", (stage) => stage.mode + (report.stage(stage.name).baseline ? ", baseline" : "")),
      textColumn("State", (stage) => badge(stage.state)),
      numberColumn("Trials", (stage) => figure(stage.trials)),
      numberColumn("samples/s", (stage) => figure(stage.winners[0]?.samples_per_s)),
      proseColumn("Winner", outcome),
    ],
    ofClusters("stages"),
  );
  const failures = ofClusters("failures");
  const unlisted = sum(report.clusters.map((cluster) => cluster.causes)) - failures.length;
  const remarks = report.clusters.flatMap((cluster) =>
    cluster.notices.map((text) => element("p.small", `${cluster.name}: ${text}`)),
  );
  return {
    lead: "Each stage starts from the winner of the one before, on the same cluster.",
    body: [
      element("div.card", stages, remarks),
      failures.length > 0 &&
        element(
          "div.card",
          element("h3", "Why trials did not succeed"),
          table(
            [
              ...clusterColumn,
              textColumn("Stage", (failure) => failure.stage),
              textColumn("State", (failure) => badge(failure.state)),
              numberColumn("Trials", (failure) => figure(failure.trials)),
              proseColumn("Cause", (failure) => failure.cause),
            ],
            failures,
          ),
          unlisted > 0 && element("p.small", `And ${counted(unlisted, "rarer cause")}.`),
        ),
    ],
  };
}
