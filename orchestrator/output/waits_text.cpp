#include "orchestrator/output/waits_text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "orchestrator/output/table.h"
#include "orchestrator/store/waits.h"

namespace trawl::output {

std::string describe_past_waits(const std::vector<analysis::WaitSummary>& summaries) {
  if (summaries.empty())
    return "No job has been queued yet. 'trawl waits --import' reads the scheduler's history.\n";
  Table table({"cluster", "gpu", "size", "walltime", "partition", ">started", ">not started", ">median",
               ">9 in 10 within", "source", "latest"});
  bool has_accounting = false;
  for (const auto& row : summaries) {
    const bool is_at_least = !row.median_s && row.at_least_s;
    const std::string median =
        is_at_least ? "at least " + duration_cell(row.at_least_s) : duration_cell(row.median_s);
    const std::string bound = row.bound_s
                                  ? (row.bound_is_at_least ? "at least " : "") + duration_cell(row.bound_s)
                                  : "too few jobs";
    table.add({row.cluster, row.gpu, row.size, row.walltime, row.partition.value_or(""),
               std::to_string(row.count), row.never_started == 0 ? "" : std::to_string(row.never_started),
               median, bound, row.source,
               fmt::format("{:%F}", fmt::gmtime(static_cast<std::time_t>(row.last)))});
    if (row.source == store::wait_source::kAccounting) has_accounting = true;
  }
  return table.render() + (has_accounting
                               ? ""
                               : "\nThese are trawl's own short jobs, and a long one may wait much longer.\n"
                                 "'trawl waits --import' adds the scheduler's history.\n");
}

std::string describe_start_estimates(const std::vector<analysis::ExpectedStart>& estimates) {
  Table table({"cluster", "gpu", "size", ">walltime", "partition", ">starts in", "source", "problem"});
  for (const auto& row : estimates) {
    table.add({row.cluster, row.gpu, row.size, duration_cell(row.walltime_s), row.partition.value_or(""),
               duration_cell(row.wait_s), row.source, row.problem.value_or("")});
  }
  return table.render() +
         "\nThe scheduler assumes that every job uses all of its time, so the real start is often sooner.\n";
}

}  // namespace trawl::output
