// What `trawl advise` says.

function snippet(title, lines) {
  if (lines.length === 0) return null;
  const text = element("pre", lines.join("\n"));
  const copy = async ({target}) => {
    // Where the clipboard is refused, the lines are at least selected.
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent).then(() => fill(target, "Copied"), () => {});
  };
  return element("div.snippet", element("div.card-head", element("span.small", title), element("button", {onclick: copy}, "Copy")), text);
}

function requestCard({cluster, gpu, resources, text, directives, overrides, command}) {
  const {nodes, gpus_per_node: gpus, cpus, ranks_per_node: ranks} = resources;
  const cards = gpu === "cpu" ? "no GPU" : `${nodes * gpus} × ${gpu}`;
  const size = `${counted(nodes * ranks * cpus, "CPU")}${nodes > 1 ? ` on ${counted(nodes, "node")}` : ""}`;
  return element("div.card.request",
    element("div", element("p.summary", `Ask ${cluster} for ${size} and ${cards}`), element("p", text)),
    panels(snippet("Job script", directives), snippet("Settings", overrides)),
    command && snippet("Command", [command]));
}

function answerCard({question, verdict, summary, evidence, next_step: nextStep}) {
  return element("div.card.answer",
    element("div.card-head", element("h3", question), verdict === "unknown" && badge("cannot tell")),
    element("p.summary", summary),
    evidence.length > 0 && element("ul", evidence.map((line) => element("li", line))),
    Boolean(nextStep) && element("p.next", element("b", "Next: "), nextStep));
}

function adviceSection({advice}) {
  return {
    body: [
      advice.request && requestCard(advice.request),
      // How the sweep itself stands is said at the top of the page.
      advice.warnings.filter((text) => !/^The sweep (has not finished|did not succeed) on /.test(text)).map((text) => element("p.notice", text)),
      panels(advice.answers.map(answerCard)),
    ],
  };
}
