#include "orchestrator/analysis/results/past_waits.h"

#include "common/os/clock.h"
#include "orchestrator/plan/waits.h"

namespace trawl::analysis {
namespace {

WaitSummary summarise_wait_group(const store::Waits& waits) {
  const store::Wait& job = waits.front();
  WaitSummary summary{job.cluster,
                      unless_empty(job.partition),
                      job.gpu,
                      plan::name_size_class(plan::size_class(job)),
                      plan::name_walltime_class(plan::walltime_class(job)),
                      job.source};
  for (const store::Wait& wait : waits) {
    ++(wait.started ? summary.count : summary.never_started);
    summary.first = std::min(summary.first, wait.eligible);
    summary.last = std::max(summary.last, wait.eligible);
    std::optional<double>& longest = wait.started ? summary.max_s : summary.at_least_s;
    longest = std::max(longest.value_or(0), wait.seconds);
  }
  if (const auto median = plan::wait_quantile(waits, 0.5); !median.at_least)
    summary.median_s = median.seconds;
  if (const auto p90 = plan::wait_quantile(waits, 0.9); !p90.at_least) summary.p90_s = p90.seconds;
  return summary;
}

}  // namespace

store::Waits known_waits(const store::Database& database, const fs::path& store) {
  return store::combine_waits(store::load_own_waits(database, std::nullopt, wall_time()),
                              store::read_imported_waits(store, std::nullopt));
}

std::vector<WaitSummary> summarise_waits(const store::Waits& waits) {
  std::map<plan::WaitGroup, store::Waits> groups;
  for (const store::Wait& wait : waits) groups[plan::wait_group(wait)].push_back(wait);
  std::vector<WaitSummary> summaries;
  summaries.reserve(groups.size());
  for (const auto& [key, group] : groups) summaries.push_back(summarise_wait_group(group));
  return summaries;
}

}  // namespace trawl::analysis
