#include "orchestrator/analysis/results.h"

#include "common/protocol.h"
#include "orchestrator/plan/winners.h"

namespace trawl::analysis {
namespace {

using store::Winner;

struct StageWinners {
  const spec::Stage* stage;
  std::vector<Winner> winners;
  bool provisional = false;
  bool retried = false;
};

struct ClusterWinners {
  std::vector<StageWinners> stages;
  std::string recommended;
};

// A stage that is still running, or was retried after its decision, is judged on the results so far.
ClusterWinners load_winners(const store::Database& database, const spec::Sweep& sweep, std::size_t position) {
  const store::ClusterKey key{sweep.id, sweep.clusters[position].site.name};
  const auto stages = store::load_stages(database, key);
  ClusterWinners cluster;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto& decision = stages[i].decision;
    // A profiler slows what it watches.
    if (!sweep.stages[i].profile.is_null()) continue;
    if (!decision || stages[i].retried) {
      store::Snapshot snapshot{.stages = stages};
      for (std::size_t before = 0; before < i; ++before)
        snapshot.stages[before].decision = stages[before].decision.value_or(store::StageDecided{});
      snapshot.stages[i].decision.reset();
      snapshot.outcomes = store::load_outcomes(database, key, static_cast<int>(i));
      cluster.stages.push_back({&sweep.stages[i], plan::decide_stage({sweep, position}, snapshot).winners,
                                !decision, decision.has_value()});
    } else {
      cluster.stages.push_back({&sweep.stages[i], decision->winners, false});
    }
    if (decision && stages[i].gpus.size() > 1 && sweep.stages[i].hands_on() &&
        !decision->recommended.empty()) {
      cluster.recommended = decision->recommended[0];
    }
  }
  return cluster;
}

std::string mode_to_rank(const std::vector<ClusterWinners>& clusters) {
  for (const char* mode : {protocol::kTrainMode, protocol::kInferMode, protocol::kSyntheticMode}) {
    for (const auto& cluster : clusters) {
      if (std::ranges::any_of(cluster.stages, [&](const auto& one) {
            return one.stage->mode == mode && !one.winners.empty();
          }))
        return mode;
    }
  }
  return protocol::kNoopMode;
}

// Stage winners compete by the rule within a stage. Of equals the latest stands, as it was tuned furthest.
Json best_on_gpu(const store::Database& database,
                 const std::vector<std::pair<const StageWinners*, Winner>>& entries) {
  const spec::Stage& last = *entries.back().first->stage;
  std::vector<Winner> candidates;
  for (const auto& [source, winner] : entries) {
    if (source->stage->objective == last.objective) candidates.push_back(winner);
  }
  plan::keep_leanest_of_the_best(candidates, last);
  const Winner& best = candidates.back();
  const auto entry = std::ranges::find(entries, best.trial, [](const auto& one) { return one.second.trial; });

  store::Row row = store::find_result(database, best.trial);
  write_field(row, "samples_per_s", best.samples_per_s);
  write_field(row, "ci_low", best.ci_low);
  write_field(row, "ci_high", best.ci_high);
  Json result = public_result(std::move(row));
  result.update({{"chosen", best.chosen},
                 {"repeats", best.repeats},
                 {"ties", best.ties},
                 {"tied_with", best.tied_with},
                 {"untried", best.untried},
                 {"retried", entry->first->retried},
                 {"objective", {{"metric", last.objective.metric}, {"value", best.figure}}},
                 {"provisional", entry->first->provisional}});
  return result;
}

}  // namespace

Json public_result(store::Row row) {
  row["ci95"] = row["ci_low"].is_null() ? Json() : Json{row["ci_low"], row["ci_high"]};
  row["baseline"] = row["baseline"] == 1;
  for (const char* internal : {"ci_low", "ci_high", "number", "swept", "planned_params", "blank", "timeout"})
    row.erase(internal);
  return row;
}

std::vector<Json> best_results(const store::Database& database, const spec::Sweep& sweep) {
  std::vector<ClusterWinners> clusters;
  for (std::size_t position = 0; position < sweep.clusters.size(); ++position)
    clusters.push_back(load_winners(database, sweep, position));
  const std::string mode = mode_to_rank(clusters);

  std::vector<Json> results;
  for (const ClusterWinners& cluster : clusters) {
    std::map<std::string, std::vector<std::pair<const StageWinners*, Winner>>> by_gpu;
    for (const StageWinners& stage : cluster.stages) {
      if (stage.stage->mode != mode) continue;
      for (const Winner& winner : stage.winners) by_gpu[winner.gpu].emplace_back(&stage, winner);
    }
    for (const auto& [gpu, entries] : by_gpu)
      results.emplace_back(best_on_gpu(database, entries))["recommended"] = gpu == cluster.recommended;
  }
  std::ranges::stable_sort(results, std::greater(),
                           [](const Json& result) { return store::field<double>(result, "samples_per_s"); });
  return results;
}

}  // namespace trawl::analysis
