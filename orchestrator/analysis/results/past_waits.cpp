#include "orchestrator/analysis/results/past_waits.h"

#include "common/os/clock.h"
#include "orchestrator/plan/waits.h"

namespace trawl::analysis {
namespace {

Json summarise_wait_group(const store::Waits& waits) {
  const store::Wait& first = waits.front();
  Json summary = {{"cluster", first.cluster},
                  {"partition", first.partition.empty() ? Json() : Json(first.partition)},
                  {"gpu", first.gpu},
                  {"size", plan::name_size_class(plan::size_class(first))},
                  {"walltime", plan::name_walltime_class(plan::walltime_class(first))},
                  {"source", first.source},
                  {"count", std::ranges::count(waits, true, &store::Wait::started)},
                  {"never_started", std::ranges::count(waits, false, &store::Wait::started)},
                  {"first", std::ranges::min(waits, {}, &store::Wait::eligible).eligible},
                  {"last", std::ranges::max(waits, {}, &store::Wait::eligible).eligible},
                  {"max_s", nullptr},
                  {"at_least_s", nullptr}};
  for (const store::Wait& wait : waits) {
    Json& longest = summary[wait.started ? "max_s" : "at_least_s"];
    longest = std::max(longest, Json(wait.seconds));
  }
  for (const auto& [name, share] : {std::pair("median_s", 0.5), std::pair("p90_s", 0.9)}) {
    const plan::WaitQuantile quantile = plan::wait_quantile(waits, share);
    summary[name] = quantile.at_least ? Json() : Json(quantile.seconds);
  }
  return summary;
}

}  // namespace

store::Waits known_waits(const store::Database& database, const fs::path& store) {
  return store::combine_waits(store::load_own_waits(database, std::nullopt, wall_time()),
                              store::read_imported_waits(store, std::nullopt));
}

std::vector<Json> summarise_waits(const store::Waits& waits) {
  std::map<plan::WaitGroup, store::Waits> groups;
  for (const store::Wait& wait : waits) groups[plan::wait_group(wait)].push_back(wait);
  std::vector<Json> summaries;
  summaries.reserve(groups.size());
  for (const auto& [key, group] : groups) summaries.push_back(summarise_wait_group(group));
  return summaries;
}

}  // namespace trawl::analysis
