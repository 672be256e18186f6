// One trial with several ranks: where each one's step goes, and what they send.

function ranksChart(trial) {
  const ranks = trial.details.ranks.filter((rank) => isKnown(rank.step_s)).sort((a, b) => a.rank - b.rank);
  if (ranks.length === 0) return null;
  const isSplit = (rank) => isKnown(rank.compute_s);
  const parts = [
    ["waiting for data", 1, (rank) => rank.data_wait_s],
    ["computing", 0, (rank) => rank.compute_s],
    ["waiting for other ranks", 6, (rank) => rank.waiting_s],
    [
      "computing and communicating",
      4,
      (rank) => (isSplit(rank) ? null : rank.step_s - (rank.data_wait_s ?? 0)),
    ],
  ].filter(([, , seconds]) => ranks.some((rank) => isKnown(seconds(rank))));
  const name = ({rank, node, straggler}) =>
    `rank ${rank}${straggler ? ", straggler" : ""}${node ? ` (${node})` : ""}`;
  const bars = (label, seconds) =>
    ranks.map((rank, index) => ({
      x: seconds(rank) ?? 0,
      y: String(index),
      tip: [name(rank), `${label}: ${stepTime(seconds(rank))} of ${stepTime(rank.step_s)}`],
    }));
  const isPartial = ranks.length < ranksOf(trial);
  return chartCard({
    title: "A step of each rank",
    note: `A rank that waits less than the others holds them up.${isPartial ? ` These are the slowest ${ranks.length} of the ${ranksOf(trial)}.` : ""}`,
    height: heightOfBars(ranks.length, 24),
    describe: () => ({
      type: "bar",
      across: true,
      legend: true,
      datasets: parts.map(([label, index, seconds]) => ({
        label,
        data: bars(label, seconds),
        backgroundColor: seriesColour(index),
        maxBarThickness: 18,
      })),
      scales: {
        x: valueAxis("time in a step", stepTime, {stacked: true}),
        y: labelAxis(ranks.map(name), null, {stacked: true}),
      },
    }),
    columns: [
      textColumn("Rank", name),
      numberColumn("samples/s", (rank) => figure(rank.samples_per_s)),
      ...parts.map(([label, , seconds]) => numberColumn(label, (rank) => stepTime(seconds(rank)))),
      numberColumn("communicating, hidden or not", (rank) => stepTime(rank.communication_s)),
    ],
    rows: ranks,
  });
}

function collectivesCard({details: {collectives}}) {
  const sizes = (row) => distinct([row.smallest, row.largest].map(bytes)).join(" to ");
  return (
    collectives.length > 0 &&
    element(
      "div.card",
      {id: "collectives"},
      element("div", element("h3", "Collectives"), element("p.small", "The totals of an average rank.")),
      table(
        [
          textColumn("Operation", (row) => row.name),
          textColumn("Counted by", (row) => row.source),
          numberColumn("Messages", sizes),
          numberColumn("Calls", (row) => figure(row.calls)),
          numberColumn("Bytes", (row) => bytes(row.bytes)),
          numberColumn("Time", (row) => stepTime(row.seconds)),
          numberColumn("Time a step", (row) => stepTime(row.steps > 0 ? row.seconds / row.steps : null)),
        ],
        collectives,
      ),
    )
  );
}

function ranksSection(report) {
  const hasRanks = ({details}) =>
    details &&
    (details.collectives.length > 0 || details.ranks.filter((rank) => isKnown(rank.step_s)).length > 1);
  const trials = distinct([...report.leaders, ...report.trials]).filter(hasRanks);
  if (trials.length === 0) return {};
  return {
    lead: "Communication costs time only where computing does not hide it.",
    body: oneTrialAtATime(report, trials, "div.stack", (trial) => [
      ranksChart(trial),
      collectivesCard(trial),
    ]),
  };
}
