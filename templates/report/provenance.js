// What was run, and on what.

const LONGEST_OPEN_FACT = 120;

function factCell(values = [UNKNOWN]) {
  const text = values.join("; ");
  return text.length <= LONGEST_OPEN_FACT
    ? text
    : element("details", element("summary", shortened(text, 60)), text);
}

function sweepFacts({sweep, clusters, stages, isExport}) {
  const origin = [
    ["sweep", [sweep.id]],
    ["imported from", [sweep.imported_from]],
  ];
  if (isExport) return origin;
  const rule = ({measure: {within, min_time: least, max_time: most}}) =>
    `until the 95% interval is within ${percent(within)}, for ${duration(least)} to ${duration(most)}`;
  const workload = ({command, builtin}) =>
    command.length > 0 ? command.join(" ") : `built-in: ${JSON.stringify(builtin)}`;
  // Said once if it is the same for all.
  const ofEach = (title, items, describe) => {
    const alike = groups(items, describe);
    return alike.map((same) => [
      alike.length > 1 ? `${title} (${same.map(({name}) => name).join(", ")})` : title,
      [describe(same[0])],
    ]);
  };
  return [
    ...origin,
    ["file", [sweep.file]],
    ["submitted", [`${moment(sweep.submitted)}, with trawl ${sweep.trawl_version}`]],
    ...ofEach("scheduler", clusters, (cluster) => cluster.scheduler),
    ...ofEach("workload", clusters, workload),
    ...ofEach("measured", stages, rule),
  ].filter(([, [value]]) => value);
}

function provenanceSection(report) {
  const places = report.provenance.map((place) => ({...place, facts: new Map(Object.entries(place.facts))}));
  const names = distinct(places.flatMap(({facts}) => [...facts.keys()])).sort();
  const isShared = (name) => groups(places, ({facts}) => facts.get(name)).length === 1;
  const shared = [
    ...sweepFacts(report),
    ...names.filter(isShared).map((name) => [name, places[0].facts.get(name)]),
  ];
  const differing = names
    .filter((name) => !isShared(name))
    .flatMap((name) =>
      groups(
        places.filter(({facts}) => facts.has(name)),
        ({facts}) => facts.get(name),
      ).map((alike, i) => ({name, alike, isFirst: i === 0})),
    );
  return {
    lead: "What the jobs recorded of their machines and software.",
    body: [
      element(
        "div.card",
        element("h3", "The same throughout"),
        element(
          "dl.facts",
          shared.map(([name, values]) =>
            element("div", element("dt", name), element("dd", factCell(values))),
          ),
        ),
      ),
      differing.length > 0 &&
        element(
          "div.card",
          element("h3", "Differences"),
          table(
            [
              textColumn("Fact", ({name, isFirst}) => isFirst && name),
              proseColumn("Value", ({name, alike}) => factCell(alike[0].facts.get(name))),
              proseColumn("Where", ({alike}) => alike.map((place) => report.place(place)).join(", ")),
            ],
            differing,
          ),
        ),
    ],
  };
}
