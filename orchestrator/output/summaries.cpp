#include "orchestrator/output/summaries.h"

#include <fmt/format.h>

#include "orchestrator/output/table.h"
#include "orchestrator/spec/sweep.h"

namespace trawl::output {
namespace {

std::string remarks_on(const Json& result) {
  Strings remarks = result["flags"];
  if (result["objective"]["metric"] != spec::kRateMetric) {
    remarks.push_back(fmt::format("{}={}", text_cell(result["objective"]["metric"]),
                                  figure_cell(result["objective"]["value"])));
  }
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
    spec::Settings shown = result["params"];
    shown[spec::kCpus] = result["resources"]["cpus"];
    for (const auto& [name, value] : result["chosen"].items()) {
      if (name.starts_with(spec::kEnvPrefix))
        shown[name] = result["env"][name.substr(spec::kEnvPrefix.size())];
      if (name == spec::kMem) shown[name] = result["resources"]["mem"];
    }
    table.add({result["cluster"], result["gpu"], result["stage"], figure_cell(result["samples_per_s"]),
               result["ci95"].is_null() ? "" : margin_cell(result["samples_per_s"], result["ci95"][1]),
               duration_cell(result["wait_s"]), spec::describe_settings(shown), remarks_on(result)});
  }
  return fmt::format("Best configuration per GPU (mode {}):\n{}", text_cell(results[0]["mode"]),
                     table.render());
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
