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

function requestCard({text, directives, overrides}) {
  return element("div.card.request",
    element("span.eyebrow", "What to request"),
    element("p.summary", text),
    panels(snippet("Job script", directives), snippet("Parameters", overrides)));
}

function answerCard({question, verdict, summary, evidence, next_step: nextStep}) {
  return element("div.card.answer",
    element("div.card-head", element("h3", question), verdict === "unknown" && badge("cannot tell")),
    element("p.summary", summary),
    evidence.length > 0 && element("ul", evidence.map((line) => element("li", line))),
    Boolean(nextStep) && element("p.next", element("b", "Next: "), nextStep));
}

function adviceSection({advice}) {
  if (!advice) return {};
  return {
    body: [
      advice.request && requestCard(advice.request),
      advice.warnings.map((text) => element("p.notice", text)),
      panels(advice.answers.map(answerCard)),
    ],
  };
}
