#include "orchestrator/output/summaries.h"

#include <fmt/format.h>

#include <cmath>

#include "common/text/units.h"
#include "orchestrator/analysis/results/configurations.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::output {
namespace {

std::string remarks_on(const Json& result) {
  Strings remarks = result["flags"];
  if (result["objective"]["metric"] != kRateMetric) {
    remarks.push_back(fmt::format("{}={}", text_cell(result["objective"]["metric"]),
                                  figure_cell(result["objective"]["value"])));
  }
  if (!result["cache"].is_null() && result["cache"] != cache_state::kWarm)
    remarks.push_back(text_cell(result["cache"]) + " cache");
  if (!result["reused_from"].is_null()) remarks.emplace_back("reused");
  if (result["ties"] > 0) remarks.push_back("tied with " + counted(result["ties"], "other"));
  if (result["untried"] > 0) remarks.push_back(counted(result["untried"], "rival") + " cancelled");
  if (result["retried"] == true) remarks.emplace_back("counts a retry, unlike later stages");
  if (result["provisional"] == true) remarks.emplace_back("stage unfinished");
  if (result["recommended"] == true) remarks.insert(remarks.begin(), "recommended");
  return join(remarks);
}

std::string describe_best_of_mode(const std::vector<Json>& results, const Json& mode,
                                  std::vector<analysis::Field> by) {
  Strings names;
  std::ranges::transform(by, std::back_inserter(names), &analysis::Field::name);
  const Strings usual = {"cluster", "gpu", "stage", ">samples/s", ">95%", ">wait", "configuration", "notes"};
  std::erase_if(by, [&](const analysis::Field& field) { return is_one_of(field.name, usual); });
  Strings headings;
  std::ranges::transform(by, std::back_inserter(headings), &analysis::Field::name);
  headings.insert(headings.end(), usual.begin(), usual.end());
  Table table(headings);
  for (const Json& result : results) {
    if (result["mode"] != mode) continue;
    Settings shown = result["params"];
    shown.update(stated_settings(result["resources"]));
    shown.erase(kMem);
    shown.erase(kTime);
    const Settings all = analysis::settings_of_row(result);
    for (const auto& [name, value] : result["chosen"].items()) {
      if (all.contains(name)) shown[name] = all[name];
    }
    Strings cells;
    for (const analysis::Field& field : by) cells.push_back(field_cell(field, result));
    cells.insert(cells.end(),
                 {result["cluster"], result["gpu"], result["stage"], figure_cell(result["samples_per_s"]),
                  result["ci95"].is_null() ? "" : margin_cell(result["samples_per_s"], result["ci95"][1]),
                  duration_cell(result["wait_s"]), describe_settings(shown), remarks_on(result)});
    table.add(cells);
  }
  return fmt::format("Best configuration per {} (mode {}):\n{}",
                     names.empty() ? "GPU" : one_line(join(names)), text_cell(mode), table.render());
}

}  // namespace

std::string describe_sweeps(const Json& sweeps, double now) {
  Table table({"sweep", "id", "state", ">age", ">trials", "clusters", "imported from"});
  for (const Json& sweep : sweeps) {
    table.add({sweep["name"], sweep["id"], sweep["state"],
               format_duration(std::max(0.0, std::round(now - sweep["submitted"].get<double>()))),
               text_cell(sweep["trials"]), join(sweep["clusters"].get<Strings>()),
               text_cell(sweep["imported_from"])});
  }
  return table.render();
}

std::string describe_best(const std::vector<Json>& results, const std::vector<analysis::Field>& by) {
  if (results.empty()) return "No configuration has won. 'trawl status' shows why.\n";
  Strings tables;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (i == 0 || results[i]["mode"] != results[i - 1]["mode"])
      tables.push_back(describe_best_of_mode(results, results[i]["mode"], by));
  }
  return join(tables, "\n");
}

std::string describe_import(const Json& reports, const std::string& store) {
  Table table({"sweep", "id", ">trials", ">new results", "outcome"});
  bool has_changed = false;
  for (const Json& report : reports) {
    const std::string outcome = report["outcome"];
    has_changed = has_changed || outcome == "added" || outcome == "updated";
    table.add({report["name"], report["id"], text_cell(report["trials"]), text_cell(report["new_results"]),
               outcome == "own" ? "it is this store's own" : outcome});
  }
  return table.render() + (has_changed ? fmt::format("Imported into {}. To see one, name it: trawl best {}\n",
                                                     store, text_cell(reports.back()["id"]))
                                       : fmt::format("Nothing is new to {}.\n", store));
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
  return fmt::format("{}\nThe profile is on {}, in {}\n", table.render(), text_cell(profile["cluster"]),
                     text_cell(profile["file"]));
}

}  // namespace trawl::output
