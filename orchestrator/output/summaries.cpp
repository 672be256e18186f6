#include "orchestrator/output/summaries.h"

#include <fmt/format.h>

#include <cmath>

#include "common/text/units.h"
#include "common/trial/slow_lines.h"
#include "orchestrator/analysis/results/configurations.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

std::string remarks_on(const analysis::Best& result) {
  Strings remarks = result.flags;
  if (result.objective.metric != kRateMetric)
    remarks.push_back(fmt::format("{}={}", result.objective.metric, format_figure(result.winner.figure)));
  if (result.cache && result.cache != CacheState::kWarm)
    remarks.push_back(fmt::format("{} cache", *result.cache));
  if (result.nodes > 1) remarks.push_back(fmt::format("on {} nodes", result.nodes));
  if (result.was_contended()) remarks.emplace_back("contended");
  if (result.reused_from) remarks.emplace_back("reused");
  if (result.winner.ties > 0) remarks.push_back("tied with " + counted(result.winner.ties, "other"));
  if (result.winner.untried > 0) remarks.push_back(counted(result.winner.untried, "rival") + " cancelled");
  if (result.retried) remarks.emplace_back("counts a retry, unlike later stages");
  if (result.provisional) remarks.emplace_back("stage unfinished");
  if (result.recommended) remarks.insert(remarks.begin(), "recommended");
  return join(remarks);
}

std::string describe_best_of_mode(const std::vector<analysis::Best>& results, Mode mode,
                                  std::vector<analysis::Field> by) {
  Strings names;
  std::ranges::transform(by, std::back_inserter(names), &analysis::Field::name);
  const Strings usual = {"cluster", "gpu",   "stage",         ">samples/s", ">95%",
                         ">runs",   ">wait", "configuration", "notes"};
  std::erase_if(by, [&](const analysis::Field& field) { return is_one_of(field.name, usual); });
  Strings headings;
  std::ranges::transform(by, std::back_inserter(headings), &analysis::Field::name);
  headings.insert(headings.end(), usual.begin(), usual.end());
  Table table(headings);
  for (const analysis::Best& result : results) {
    if (result.mode != mode) continue;
    Settings shown = result.params_as_run();
    shown.update(stated_settings(result.resources));
    shown.erase(kMem);
    shown.erase(kTime);
    const Settings all = analysis::settings_of(result);
    for (const auto& [name, value] : result.winner.chosen.items()) {
      if (all.contains(name)) shown[name] = all[name];
    }
    Strings cells;
    for (const analysis::Field& field : by) cells.push_back(field_cell(field, result));
    cells.insert(cells.end(), {result.cluster, result.gpu, result.stage, figure_cell(value_of(result.rate)),
                               margin_cell(result.rate), std::to_string(result.winner.runs),
                               duration_cell(result.wait_s), describe_settings(shown), remarks_on(result)});
    table.add(cells);
  }
  return fmt::format("Best configuration per {} (mode {}):\n{}",
                     names.empty() ? "GPU" : one_line(join(names)), mode, table.render_in_colour());
}

std::string describe_diagnosis(const Diagnosis& diagnosis) {
  std::string text = diagnosis.gpu_idle ? describe_gpu_idle(*diagnosis.gpu_idle) + "\n" : "";
  if (!diagnosis.lines) return text;
  if (diagnosis.lines->empty()) return text + "No slow line was found.\n";
  Table table({">share", "line", "cause", "source"});
  for (const SlowLine& line : *diagnosis.lines)
    table.add({fmt::format("{:.0f}%", 100 * line.share), fmt::format("{}:{}", line.file, line.line),
               line.cause, line.source});
  return text + table.render_in_colour();
}

}  // namespace

std::string describe_sweeps(const std::vector<analysis::ListedSweep>& sweeps, double now) {
  Table table({"sweep", "id", "state", ">age", ">trials", "clusters", "imported from"});
  for (const analysis::ListedSweep& sweep : sweeps) {
    table.add({sweep.name, sweep.id, name_of(sweep.state),
               format_duration(std::max(0.0, std::round(now - sweep.submitted))),
               std::to_string(sweep.trials), join(sweep.clusters), sweep.imported_from.value_or("")});
  }
  return table.render_in_colour();
}

std::string describe_best(const std::vector<analysis::Best>& results,
                          const std::vector<analysis::Field>& by) {
  if (results.empty()) return "No configuration has won. 'trawl status' shows why.\n";
  Strings tables;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i == 0 || results[i].mode != results[i - 1].mode)
      tables.push_back(describe_best_of_mode(results, results[i].mode, by));
  }
  return join(tables, "\n");
}

std::string describe_profile(const Json& profile) {
  const auto milliseconds = [](const Json& seconds) {
    return seconds.is_null() ? "" : format_figure(1000 * seconds.get<double>());
  };
  Table table({">own CPU ms", ">all CPU ms", ">own GPU ms", ">calls", "name"});
  for (const Json& row : profile["operators"]) {
    table.add({milliseconds(row["self_cpu_s"]), milliseconds(row["cpu_s"]),
               milliseconds(row["self_device_s"]),
               row["calls"].is_null() ? "" : fmt::format("{:.0f}", row["calls"].get<double>()),
               text_cell(row["name"])});
  }
  std::string lines = describe_diagnosis(profile.get<Diagnosis>());
  if (profile["operators"].empty() && !lines.empty()) return lines;
  return fmt::format("{}{}{}\nThe profile is on {}, in {}\n", lines, lines.empty() ? "" : "\n",
                     table.render_in_colour(), text_cell(profile["cluster"]), text_cell(profile["file"]));
}

}  // namespace trawl::output
