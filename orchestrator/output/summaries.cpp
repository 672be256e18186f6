#include "orchestrator/output/summaries.h"

#include <fmt/format.h>

#include "common/units.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/sweep.h"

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

}  // namespace

std::string describe_best(const std::vector<Json>& results) {
  if (results.empty()) return "No configuration has won. 'trawl status' shows why.\n";
  Table table({"cluster", "gpu", "stage", ">samples/s", ">95%", ">wait", "configuration", "notes"});
  for (const Json& result : results) {
    Settings shown = result["params"];
    shown[kCpus] = result["resources"]["cpus"];
    for (const auto& [name, value] : result["chosen"].items()) {
      if (name.starts_with(kEnvPrefix)) shown[name] = result["env"][name.substr(kEnvPrefix.size())];
      if (name == kMem) shown[name] = result["resources"]["mem"];
    }
    table.add({result["cluster"], result["gpu"], result["stage"], figure_cell(result["samples_per_s"]),
               result["ci95"].is_null() ? "" : margin_cell(result["samples_per_s"], result["ci95"][1]),
               duration_cell(result["wait_s"]), describe_settings(shown), remarks_on(result)});
  }
  return fmt::format("Best configuration per GPU (mode {}):\n{}", text_cell(results[0]["mode"]),
                     table.render());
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

std::string describe_waits(const std::vector<Json>& summaries) {
  if (summaries.empty()) return "No job has been queued yet.\n";
  Table table(
      {"cluster", "gpu", ">allocations", ">median", ">p90", ">longest", ">not started", "which waited"});
  for (const Json& summary : summaries) {
    table.add({summary["cluster"], summary["gpu"], text_cell(summary["count"]),
               duration_cell(summary["median_s"]), duration_cell(summary["p90_s"]),
               duration_cell(summary["max_s"]),
               summary["never_started"] == 0 ? "" : text_cell(summary["never_started"]),
               summary["at_least_s"].is_null() ? "" : "at least " + duration_cell(summary["at_least_s"])});
  }
  return table.render();
}

}  // namespace trawl::output
