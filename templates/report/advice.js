// What `trawl advise` says.

const COPIED_FOR_MS = 1500;

function snippet(title, lines) {
  if (lines.length === 0) return null;
  const text = element("pre", lines.join("\n"));
  const copy = async ({target}) => {
    // Where the clipboard is refused, the lines are at least selected.
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent).then(
      () => {
        fill(target, "Copied");
        setTimeout(() => fill(target, "Copy"), COPIED_FOR_MS);
      },
      () => {},
    );
  };
  return element(
    "div.snippet",
    element("div.card-head", element("span.small", title), element("button", {onclick: copy}, "Copy")),
    text,
  );
}

function requestCard({cluster, gpu, resources, notes, directives, overrides, command}, summary) {
  const {nodes, gpus_per_node: gpus, cpus, ranks_per_node: ranks} = resources;
  const cores = counted(nodes * ranks * cpus, "CPU");
  const size = gpu === "cpu" ? `${cores} and no GPU` : `${nodes * gpus} × ${gpu} and ${cores}`;
  const settings = [snippet("Settings", overrides), snippet("Command", command ? [command] : [])].filter(
    Boolean,
  );
  return element(
    "div.card.request",
    element(
      "div",
      element("p.summary", `Ask ${cluster} for ${size}${nodes > 1 ? `, on ${nodes} nodes` : ""}`),
      [...summary, ...notes].map((text) => element("p", text)),
    ),
    panels(snippet("Job script", directives), settings.length > 0 && element("div.stack", settings)),
  );
}

function answerRow({question, verdict, summary, evidence, next_step: nextStep}) {
  return element(
    `div.answer${verdict === "unknown" ? ".unknown" : ""}`,
    element("h3", question),
    element(
      "div",
      element("p.summary", summary),
      Boolean(nextStep) && element("p.next", element("b", "Next: "), nextStep),
      evidence.length > 0 &&
        element(
          "details.evidence",
          element("summary", "Evidence"),
          element(
            "ul",
            evidence.map((line) => element("li", line)),
          ),
        ),
    ),
  );
}

function adviceSection({advice}) {
  return {
    body: [
      advice.request && requestCard(advice.request, advice.summary),
      // How the sweep itself stands is said at the top of the page.
      advice.warnings
        .filter((text) => !advice.progress_warnings.includes(text))
        .map((text) => element("p.notice", text)),
      element("div.card.answers", advice.answers.map(answerRow)),
    ],
  };
}
