// The page's frame: its heading, theme and order of sections.

// Each gives its `body`, or says why it is `absent`; with neither it is left out.
function listSections() {
  return [
    ["advice", "Advice", "Advice", adviceSection],
    ["speed-ups", "Speed-ups", "What each change gained", speedUpsSection],
    ["slow-lines", "Slow lines", "Slow lines", slowLinesSection],
    ["gpus", "GPUs", "GPU types compared", gpusSection],
    ["waits", "Queue", "Throughput against wait", waitsSection],
    ["cost", "Cost", "Time against cost", costSection],
    ["workers", "Workers", "Throughput against workers", workersSection],
    ["parameters", "Parameters", "Parameters", heatMapSection],
    ["scaling", "Scaling", "Scaling", scalingSection],
    ["ranks", "Ranks", "Ranks and communication", ranksSection],
    ["phases", "Phases", "Time per phase", phasesSection],
    ["usage", "Utilisation", "Utilisation and memory over time", usageSection],
    ["stages", "Stages", "Stages", stagesSection],
    ["jobs", "Jobs", "Job timeline", timelineSection],
    ["trials", "Trials", "Trials", trialsSection],
    ["provenance", "Provenance", "Provenance", provenanceSection],
  ];
}

function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = element("button", {id: "theme"});
  let isDark;
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    fill(button, dark ? "Light" : "Dark");
    drawCharts({again: true});
  };
  // The history keeps the reader's choice over a reload. Storage is refused to some pages that are files.
  let chosen = history.state?.isDark;
  const remember = () => history.replaceState({isDark: chosen}, "");
  const follow = () => apply((isDark = chosen ?? system.matches));
  button.onclick = () => {
    chosen = !isDark;
    remember();
    follow();
  };
  addEventListener("hashchange", remember);
  system.onchange = () => matchMedia("print").matches || follow();
  const setPrinting = (isPrinting) => {
    for (const view of document.querySelectorAll(".paged")) view.setPrinting(isPrinting);
    apply(isDark && !isPrinting);
  };
  addEventListener("beforeprint", () => {
    for (const evidence of document.querySelectorAll(".evidence")) evidence.open = true;
    setPrinting(true);
  });
  addEventListener("afterprint", () => setPrinting(false));
  follow();
  return button;
}

function describeWorkload({command, builtin}) {
  if (command.length > 0) return command.filter((word) => !/\{\{\w/.test(word)).join(" ");
  return `the built-in worker${builtin.model ? ` (${builtin.model})` : ""}`;
}

function heading(report, button) {
  const {sweep, clusters} = report;
  const facts = [
    report.isExport ? "imported results" : shortened(describeWorkload(clusters[0]), 70),
    `on ${clusters.map((cluster) => cluster.name).join(", ")}`,
    `submitted ${moment(sweep.submitted)}`,
  ];
  return element(
    "header",
    element("div.masthead", element("span.eyebrow", "Training speed report"), button),
    element("div.title", element("h1", sweep.name), badge(sweep.state)),
    element("p.muted", facts.join(" · ")),
  );
}

function showReport(data) {
  const report = new Report(data);
  const button = themeButton();
  const sections = listSections().map(([id, link, title, build]) => ({id, link, title, ...build(report)}));
  const shown = sections.filter((section) => section.body);
  const absent = sections.filter((section) => section.absent);
  document.title = `${report.sweep.name}: trawl report`;
  document.body.append(
    heading(report, button),
    element(
      "nav",
      element(
        "div",
        shown.map(({id, link}) => element("a", {href: `#${id}`}, link)),
      ),
    ),
    element(
      "main",
      element("div.opening", notices(report), tiles(report)),
      shown.map(({id, title, lead, body}) =>
        element("section", {id}, element("h2", title), lead && element("p.lead", lead), body),
      ),
      absent.length > 0 &&
        element(
          "section",
          {id: "absent"},
          element("h2", "Not in this report"),
          element(
            "div.card",
            absent.map(({title, absent: reason}) => element("p.small", element("b", `${title}. `), reason)),
          ),
        ),
    ),
    element(
      "footer",
      `Written by trawl ${report.sweep.written_by} on ${moment(report.sweep.written)}.`,
      HAS_CHARTS && ` Charts by Chart.js ${Chart.version}, © Chart.js Contributors, under the MIT License.`,
    ),
  );
}
