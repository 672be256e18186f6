#include "orchestrator/analysis/results/past_waits.h"

#include <set>

#include "common/os/clock.h"
#include "orchestrator/plan/waits.h"

namespace trawl::analysis {
namespace {

// `of_its_type` has the waits of its cluster and GPU type.
WaitSummary summarise_next_job(const store::Wait& job, const store::Waits& of_its_type) {
  WaitSummary summary{job.cluster,
                      unless_empty(job.partition),
                      job.gpu,
                      plan::name_size_class(plan::size_class(job)),
                      plan::name_walltime_class(plan::walltime_class(job)),
                      job.source};
  const plan::ExpectedWait expected = plan::expect_wait(of_its_type, job);
  if (!expected.median.at_least) summary.expected_s = expected.median.seconds;
  if (expected.bound) {
    summary.bound_s = expected.bound->seconds;
    summary.bound_is_at_least = expected.bound->at_least;
  }
  return summary;
}

WaitSummary summarise_wait_group(const store::Waits& waits, const store::Waits& of_its_type) {
  WaitSummary summary = summarise_next_job(waits.front(), of_its_type);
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

// For each size that has been seen, the classes of walltime that have not.
void add_pooled_rows(const store::Waits& of_a_type, std::map<plan::WaitGroup, WaitSummary>& rows) {
  if (of_a_type.size() < plan::kWaitsForABound) return;
  std::map<int, store::Wait> sizes;
  std::set<std::pair<int, int>> seen;
  for (const store::Wait& wait : of_a_type) {
    sizes.try_emplace(plan::size_class(wait), wait);
    seen.emplace(plan::size_class(wait), plan::walltime_class(wait));
  }
  const auto [earliest, latest] = std::ranges::minmax_element(of_a_type, {}, &store::Wait::eligible);
  for (auto& [size, job] : sizes) {
    job.partition.clear();
    job.source = store::wait_source::kPooled;
    for (const double walltime : plan::walltime_class_limits()) {
      job.walltime_s = walltime;
      if (seen.contains({size, plan::walltime_class(job)})) continue;
      WaitSummary row = summarise_next_job(job, of_a_type);
      row.median_s = row.expected_s;
      row.first = earliest->eligible;
      row.last = latest->eligible;
      if (row.bound_s) rows.emplace(plan::wait_group(job), row);
    }
  }
}

}  // namespace

store::Waits known_waits(const store::Database& database, const fs::path& store) {
  return store::combine_waits(store::load_own_waits(database, std::nullopt, wall_time()),
                              store::read_imported_waits(store, std::nullopt));
}

std::vector<WaitSummary> summarise_waits(const store::Waits& waits) {
  std::map<plan::WaitGroup, store::Waits> groups;
  std::map<std::pair<std::string, std::string>, store::Waits> types;
  for (const store::Wait& wait : waits) {
    if (wait.own_limit) continue;
    groups[plan::wait_group(wait)].push_back(wait);
    types[{wait.cluster, wait.gpu}].push_back(wait);
  }
  std::map<plan::WaitGroup, WaitSummary> rows;
  for (const auto& [key, group] : groups)
    rows.emplace(key, summarise_wait_group(group, types.at({group[0].cluster, group[0].gpu})));
  for (const auto& [type, its_waits] : types) add_pooled_rows(its_waits, rows);
  std::vector<WaitSummary> summaries;
  summaries.reserve(rows.size());
  for (const auto& [key, row] : rows) summaries.push_back(row);
  return summaries;
}

}  // namespace trawl::analysis
