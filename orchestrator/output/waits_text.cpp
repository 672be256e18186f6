#include "orchestrator/output/waits_text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "orchestrator/output/table.h"
#include "orchestrator/store/waits.h"

namespace trawl::output {

std::string describe_past_waits(const std::vector<Json>& summaries) {
  if (summaries.empty())
    return "No job has been queued yet. 'trawl waits --import' reads the scheduler's history.\n";
  Table table({"cluster", "gpu", "size", "walltime", "partition", ">started", ">not started", ">median",
               ">p90", "source", "latest"});
  bool has_accounting = false;
  for (const Json& row : summaries) {
    const auto quantile = [&](const char* name) {
      return row[name].is_null() ? "at least " + duration_cell(row["at_least_s"]) : duration_cell(row[name]);
    };
    table.add({row["cluster"], row["gpu"], row["size"], row["walltime"], text_cell(row["partition"]),
               text_cell(row["count"]), row["never_started"] == 0 ? "" : text_cell(row["never_started"]),
               quantile("median_s"), quantile("p90_s"), row["source"],
               fmt::format("{:%F}", fmt::gmtime(row["last"].get<std::time_t>()))});
    if (row["source"] == store::wait_source::kAccounting) has_accounting = true;
  }
  return table.render() + (has_accounting
                               ? ""
                               : "\nThese are trawl's own short jobs, and a long one may wait much longer.\n"
                                 "'trawl waits --import' adds the scheduler's history.\n");
}

std::string describe_start_estimates(const std::vector<Json>& estimates) {
  Table table({"cluster", "gpu", "size", ">walltime", "partition", ">starts in", "source", "problem"});
  for (const Json& row : estimates) {
    table.add({row["cluster"], row["gpu"], row["size"], duration_cell(row["walltime_s"]),
               text_cell(row["partition"]), duration_cell(row["wait_s"]), row["source"],
               text_cell(row["problem"])});
  }
  return table.render() +
         "\nThe scheduler assumes that every job uses all of its time, so the real start is often sooner.\n";
}

}  // namespace trawl::output
