#include "orchestrator/analysis/results/best.h"

#include "common/protocol.h"
#include "orchestrator/analysis/tables/selection.h"
#include "orchestrator/plan/effect.h"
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
        sweep.stages[i].mode != protocol::kAllreduceMode && !decision->recommended.empty()) {
      cluster.recommended = decision->recommended[0];
    }
  }
  return cluster;
}

std::string mode_to_rank(const std::vector<ClusterWinners>& clusters) {
  for (const std::string& mode : kModesInOrder) {
    for (const auto& cluster : clusters) {
      if (std::ranges::any_of(cluster.stages, [&](const auto& one) {
            return one.stage->mode == mode && !one.winners.empty();
          }))
        return mode;
    }
  }
  return protocol::kAllreduceMode;
}

std::vector<ClusterWinners> load_all_winners(const store::Database& database, const spec::Sweep& sweep) {
  std::vector<ClusterWinners> clusters;
  for (std::size_t position = 0; position < sweep.clusters.size(); ++position)
    clusters.push_back(load_winners(database, sweep, position));
  return clusters;
}

using WinnersByStage = std::vector<std::pair<const StageWinners*, Winner>>;

// A later stage that only sizes the job has raced it against the other sizes, which is fairer than setting
// figures from different hours side by side.
bool was_raced_again(const store::Database& database, const WinnersByStage& entries,
                     const WinnersByStage::value_type& entry) {
  return std::ranges::any_of(entries, [&](const auto& later) {
    const spec::Stage& stage = *later.first->stage;
    const Strings names = stage.space.names();
    return &stage > entry.first->stage && !later.first->provisional && !names.empty() &&
           stage.objective == entry.first->stage->objective && stage.cache == entry.first->stage->cache &&
           std::ranges::all_of(names, [](const auto& name) { return name.starts_with(kResourcePrefix); }) &&
           store::has_twin_beside(database, entry.second.trial, later.second.trial);
  });
}

// Stage winners compete by the rule within a stage. Of equals the latest stands, as it was tuned furthest.
Json best_on_gpu(const store::Database& database, const WinnersByStage& entries) {
  const spec::Stage& last = *entries.back().first->stage;
  std::vector<Winner> candidates;
  for (const auto& one : entries) {
    if (one.first->stage->objective == last.objective && !was_raced_again(database, entries, one))
      candidates.push_back(one.second);
  }
  plan::keep_contenders(candidates, last);
  const Winner& best = candidates.back();
  const auto entry = std::ranges::find(entries, best.trial, [](const auto& one) { return one.second.trial; });

  store::Row row = store::find_result(database, best.trial);
  write_field(row, "samples_per_s", best.samples_per_s);
  write_field(row, "ci_low", best.ci_low);
  write_field(row, "ci_high", best.ci_high);
  Json result = public_result(std::move(row));
  result.update(
      {{"chosen", best.chosen},
       {"repeats", best.repeats},
       {"ties", best.ties},
       {"tied_with", best.tied_with},
       {"untried", best.untried},
       {"retried", entry->first->retried},
       {"objective",
        {{"metric", last.objective.metric}, {"maximize", last.objective.maximize}, {"value", best.figure}}},
       {"provisional", entry->first->provisional}});
  return result;
}

// Between clusters and GPU types: by the objective if they share it, else by the rate.
bool is_better_result(const Json& result, const Json& other) {
  const Json &goal = result["objective"], &other_goal = other["objective"];
  if (goal["metric"] != other_goal["metric"]) return result["samples_per_s"] > other["samples_per_s"];
  return goal["maximize"] == true ? goal["value"] > other_goal["value"] : goal["value"] < other_goal["value"];
}

void put_fastest_first(std::vector<Json>& results) {
  std::ranges::stable_sort(results, {}, [](const Json& result) {
    return std::pair(place_of_mode(result["mode"]),
                     -store::field<double>(result, "samples_per_s").value_or(0));
  });
}

}  // namespace

Json public_result(store::Row row) {
  row["ci95"] = row["ci_low"].is_null() ? Json() : Json{row["ci_low"], row["ci_high"]};
  row["baseline"] = row["baseline"] == 1;
  for (const char* internal : {"ci_low", "ci_high", "number", "planned_params", "blank", "timeout"})
    row.erase(internal);
  return row;
}

RowSource trials_of(const store::Database& database, const spec::Sweep& sweep) {
  Json models = Json::object();
  for (const spec::Cluster& cluster : sweep.clusters) {
    const Json& builtin = cluster.workload.builtin;
    if (builtin.contains("model"))
      models[cluster.site.name] = fs::path(plain_text(builtin["model"])).filename().string();
  }
  return [&database, id = sweep.id, models](const RowVisitor& visit) {
    store::each_result(database, id, [&](const store::Row& row) {
      Json result = public_result(row);
      result["builtin_model"] = models.value(row["cluster"].get<std::string>(), Json());
      visit(result);
    });
  };
}

RowSource details_of(const store::Database& database, const spec::Sweep& sweep, const std::string& view) {
  return [&database, id = sweep.id, view](const RowVisitor& visit) {
    store::each_detail(database, view, id, [&](store::Row row) {
      row.update({{"trial_id", row["trial"]}, {"configuration", describe_settings(row["swept"])}});
      if (row.contains("straggler")) row["straggler"] = row["straggler"] == 1;
      for (const char* internal : {"trial", "swept"}) row.erase(internal);
      visit(row);
    });
  };
}

Strings detail_columns(const store::Database& database, const std::string& view) {
  Strings names = store::list_columns(database, view);
  std::erase(names, "trial");
  names.insert(names.begin(), {"trial_id", "stage", "mode", "cluster", "gpu", "configuration"});
  return names;
}

std::vector<Json> best_results(const store::Database& database, const spec::Sweep& sweep,
                               const std::optional<std::string>& mode) {
  const std::vector<ClusterWinners> clusters = load_all_winners(database, sweep);
  const std::string ranked = mode.value_or(mode_to_rank(clusters));

  std::vector<Json> results;
  for (const ClusterWinners& cluster : clusters) {
    std::map<std::string, WinnersByStage> by_gpu;
    for (const StageWinners& stage : cluster.stages) {
      if (stage.stage->mode != ranked) continue;
      for (const Winner& winner : stage.winners) by_gpu[winner.gpu].emplace_back(&stage, winner);
    }
    for (const auto& [gpu, entries] : by_gpu)
      results.emplace_back(best_on_gpu(database, entries))["recommended"] = gpu == cluster.recommended;
  }
  put_fastest_first(results);
  return results;
}

std::vector<Json> best_results_by(const store::Database& database, const spec::Sweep& sweep,
                                  const std::vector<Field>& fields, const std::optional<std::string>& mode) {
  const std::vector<ClusterWinners> clusters = load_all_winners(database, sweep);
  const std::string ranked = mode.value_or(mode_to_rank(clusters));
  const bool takes_every_mode = !mode && std::ranges::count(fields, "mode", &Field::name) > 0;
  std::map<std::string, Json> groups_of_trials;
  trials_of(database, sweep)([&](const Json& trial) {
    if (trial["state"] == trial_state::kDone) groups_of_trials[trial["trial_id"]] = values_of(fields, trial);
  });

  std::map<Json, Json> best;
  for (std::size_t position = 0; position < clusters.size(); ++position) {
    const store::ClusterKey cluster{sweep.id, sweep.clusters[position].site.name};
    const auto stages = store::load_stages(database, cluster);
    std::map<std::pair<Json, std::string>, WinnersByStage> by_group_and_gpu;
    for (const StageWinners& stage : clusters[position].stages) {
      if (!takes_every_mode && stage.stage->mode != ranked) continue;
      const auto number = static_cast<int>(stage.stage - sweep.stages.data());
      const auto outcomes =
          plan::skip_ineffective(sweep, stages, number, store::load_outcomes(database, cluster, number));
      // Repeats stay together, those that failed too.
      std::map<std::int64_t, Json> groups_of_configurations;
      for (const auto& trial : outcomes) {
        if (const auto group = groups_of_trials.find(trial.id); group != groups_of_trials.end())
          groups_of_configurations.emplace(trial.configuration, group->second);
      }
      std::map<Json, std::vector<store::TrialOutcome>> groups;
      for (const auto& trial : outcomes)
        groups[groups_of_configurations[trial.configuration]].push_back(trial);
      for (const auto& [group, members] : groups) {
        for (const Winner& winner : plan::choose_winners(*stage.stage, members))
          by_group_and_gpu[{group, winner.gpu}].emplace_back(&stage, winner);
      }
    }
    for (const auto& [key, entries] : by_group_and_gpu) {
      Json result = best_on_gpu(database, entries);
      result["recommended"] = key.second == clusters[position].recommended;
      for (std::size_t i = 0; i < fields.size(); ++i) result["by"][fields[i].name] = key.first[i];
      if (Json& leader = best[key.first]; leader.is_null() || is_better_result(result, leader))
        leader = result;
    }
  }
  std::vector<Json> results;
  results.reserve(best.size());
  for (auto& entry : best) results.push_back(std::move(entry.second));
  put_fastest_first(results);
  return results;
}

}  // namespace trawl::analysis
