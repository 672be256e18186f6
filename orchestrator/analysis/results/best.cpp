#include "orchestrator/analysis/results/best.h"

#include "orchestrator/plan/confirm.h"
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
  RunNoise noise;
};

struct ClusterWinners {
  std::vector<StageWinners> stages;
  std::string recommended;
};

// A stage that is still running, or has had more results since its decision, is judged on the results so far.
ClusterWinners load_winners(const store::Database& database, const spec::Sweep& sweep, std::size_t position) {
  const store::ClusterKey key{sweep.id, sweep.clusters[position].site.name};
  const auto stages = store::load_stages(database, key);
  ClusterWinners cluster;
  std::map<Mode, RunNoise> noises;

  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto& decision = stages[i].decision;
    // A profiler slows what it watches.
    if (!sweep.stages[i].profile.is_null()) continue;
    const Mode mode = sweep.stages[i].mode;
    if (!noises.contains(mode)) noises[mode] = store::load_noise(database, key, mode);
    if (!decision || stages[i].retried || !decision->late.empty()) {
      const std::vector<store::OpenedStage> earlier(stages.begin(),
                                                    stages.begin() + static_cast<std::ptrdiff_t>(i));
      const auto outcomes =
          plan::skip_ineffective(sweep, earlier, i, store::load_outcomes(database, key, static_cast<int>(i)));
      cluster.stages.push_back({&sweep.stages[i],
                                plan::stage_winners({sweep, position}, earlier, outcomes, noises[mode]),
                                !decision, decision && stages[i].retried, noises[mode]});
    } else {
      cluster.stages.push_back({&sweep.stages[i], decision->winners, false, false, noises[mode]});
    }
    if (decision && stages[i].gpus.size() > 1 && (sweep.stages[i].hands_on() || sweep.stages[i].confirms) &&
        sweep.stages[i].mode != Mode::kAllreduce && !decision->recommended.empty()) {
      cluster.recommended = decision->recommended[0];
    }
  }
  return cluster;
}

Mode mode_to_rank(const std::vector<ClusterWinners>& clusters) {
  Mode first = Mode::kAllreduce;
  for (const auto& cluster : clusters) {
    for (const StageWinners& one : cluster.stages) {
      if (!one.winners.empty()) first = std::min(first, one.stage->mode);
    }
  }
  return first;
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

// What was confirmed stands. Only where the start was confirmed against another GPU type can a winner that
// was clearly faster on its own type take its place.
std::vector<Winner> confirmed_candidates(const WinnersByStage& entries) {
  const auto& [stage, confirmed] = entries.back();
  std::vector<Winner> candidates = {confirmed};
  if (stage->winners.size() < 2 || !confirmed.chosen.empty() || !confirmed.rate) return candidates;
  for (const auto& [earlier, winner] : entries) {
    const Rate rate = stage->noise.widen(winner.rate, winner.runs);
    if (!earlier->stage->baseline && !winner.chosen.empty() && rate && rate->value > confirmed.rate->value &&
        differ_beyond_noise(*rate, *confirmed.rate))
      candidates.push_back(winner);
  }
  if (candidates.size() > 1) candidates.erase(candidates.begin());
  return candidates;
}

Drift drift_of(const ClusterWinners& cluster, Mode mode) {
  std::map<Json, std::vector<Drift::Mean>> by_configuration;
  for (const StageWinners& stage : cluster.stages) {
    if (stage.stage->mode != mode || stage.stage->cache) continue;
    for (const Winner& winner : stage.winners) {
      if (winner.rate)
        by_configuration[Json::array({winner.gpu, winner.all_settings(winner.used)})].push_back(
            {winner.rate->value, winner.runs});
    }
  }
  Drift drift;
  for (const auto& [configuration, means] : by_configuration) drift.add(means);
  return drift;
}

// Stage winners compete by the rule within a stage. Of equals the latest stands, as it was tuned furthest.
Best best_on_gpu(const store::Database& database, const WinnersByStage& entries, const Drift& drift = {}) {
  const spec::Stage& last = *entries.back().first->stage;
  std::vector<Winner> candidates;
  for (const auto& one : entries) {
    if (one.first->stage->objective == last.objective && !was_raced_again(database, entries, one))
      candidates.push_back(one.second);
  }
  if (last.confirms) candidates = confirmed_candidates(entries);
  plan::keep_contenders(candidates, last);
  const Winner& best = candidates.back();
  const auto entry = std::ranges::find(entries, best.trial, [](const auto& one) { return one.second.trial; });

  Best result{store::find_trial(database, best.trial).value_or(store::Trial{}), best, last.objective,
              entry->first->provisional, entry->first->retried};
  // The sweep may know its noise better now than when that stage was decided.
  result.rate = best.repeats > 1 ? best.rate : entry->first->noise.widen(result.rate, best.runs);
  result.rate = drift.widen(result.rate, entry->first->noise);
  result.nodes = store::count_nodes(database, best.trial);
  return result;
}

// Between clusters and GPU types: by the objective if they share it, else by the rate.
bool is_better_result(const Best& one, const Best& other) {
  if (one.objective.metric != other.objective.metric) return value_of(one.rate) > value_of(other.rate);
  return one.objective.score(one.winner.figure) > one.objective.score(other.winner.figure);
}

void put_fastest_first(std::vector<Best>& results) {
  std::ranges::stable_sort(
      results, {}, [](const Best& one) { return std::pair(one.mode, -value_of(one.rate).value_or(0)); });
}

}  // namespace

void to_json(Json& row, const Best& best) {
  store::to_json(row, best);
  const store::Winner& winner = best.winner;
  row.update(
      {{"chosen", winner.chosen},
       {"repeats", winner.repeats},
       {"runs", winner.runs},
       {"run_nodes", best.nodes},
       {"ties", winner.ties},
       {"tied_with", winner.tied_with},
       {"untried", winner.untried},
       {"retried", best.retried},
       {"objective",
        {{"metric", best.objective.metric}, {"maximize", best.objective.maximize}, {"value", winner.figure}}},
       {"provisional", best.provisional},
       {"recommended", best.recommended}});
  if (!best.by.is_null()) write_field(row, "by", best.by);
}

std::vector<Best> best_results(const store::Database& database, const spec::Sweep& sweep,
                               std::optional<Mode> mode) {
  const std::vector<ClusterWinners> clusters = load_all_winners(database, sweep);
  const Mode ranked = mode.value_or(mode_to_rank(clusters));

  std::vector<Best> results;
  for (const ClusterWinners& cluster : clusters) {
    std::map<std::string, WinnersByStage> by_gpu;
    for (const StageWinners& stage : cluster.stages) {
      const bool is_apart =
          stage.stage->informs_only && (ranked == Mode::kTrain || ranked == Mode::kSynthetic);
      if (stage.stage->mode != ranked || is_apart || (stage.stage->confirms && stage.provisional)) continue;

      for (const Winner& winner : stage.winners) by_gpu[winner.gpu].emplace_back(&stage, winner);
    }
    const Drift drift = drift_of(cluster, ranked);
    for (const auto& [gpu, entries] : by_gpu)
      results.emplace_back(best_on_gpu(database, entries, drift)).recommended = gpu == cluster.recommended;
  }
  put_fastest_first(results);
  return results;
}

std::vector<Best> best_results_by(const store::Database& database, const spec::Sweep& sweep,
                                  const std::vector<Field>& fields, std::optional<Mode> mode) {
  const std::vector<ClusterWinners> clusters = load_all_winners(database, sweep);
  const Mode ranked = mode.value_or(mode_to_rank(clusters));
  const bool takes_every_mode = !mode && std::ranges::count(fields, "mode", &Field::name) > 0;
  std::map<std::string, Json> groups_of_trials;
  trials_of(database, sweep)([&](const store::Trial& trial) {
    if (trial.state == TrialState::kDone) groups_of_trials[trial.id] = values_of(fields, trial);
  });

  std::map<Json, Best> best;
  for (std::size_t position = 0; position < clusters.size(); ++position) {
    const store::ClusterKey cluster{sweep.id, sweep.clusters[position].site.name};
    const auto stages = store::load_stages(database, cluster);
    std::map<std::pair<Json, std::string>, WinnersByStage> by_group_and_gpu;
    for (const StageWinners& stage : clusters[position].stages) {
      if ((!takes_every_mode && stage.stage->mode != ranked) || stage.stage->confirms) continue;
      const auto number = static_cast<int>(stage.stage - sweep.stages.data());
      const auto outcomes =
          plan::skip_ineffective(sweep, stages, number, store::load_outcomes(database, cluster, number));
      // Repeats stay together, those that failed too.
      std::map<std::int64_t, Json> groups_of_configurations;
      for (const auto& trial : outcomes) {
        if (const auto group = groups_of_trials.find(trial.id); group != groups_of_trials.end())
          groups_of_configurations.emplace(trial.configuration, group->second);
      }
      std::map<Json, std::vector<store::Trial>> groups;
      for (const auto& trial : outcomes)
        groups[groups_of_configurations[trial.configuration]].push_back(trial);
      for (const auto& [group, members] : groups) {
        for (const Winner& winner :
             plan::choose_winners(plan::ranking_of(sweep, *stage.stage, stage.noise), members))
          by_group_and_gpu[{group, winner.gpu}].emplace_back(&stage, winner);
      }
    }
    for (const auto& [key, entries] : by_group_and_gpu) {
      Best result = best_on_gpu(database, entries);
      result.recommended = key.second == clusters[position].recommended;
      for (std::size_t i = 0; i < fields.size(); ++i) result.by[fields[i].name] = key.first[i];
      if (Best& leader = best[key.first]; leader.id.empty() || is_better_result(result, leader))
        leader = result;
    }
  }
  std::vector<Best> results;
  results.reserve(best.size());
  for (auto& entry : best) results.push_back(std::move(entry.second));
  put_fastest_first(results);
  return results;
}

}  // namespace trawl::analysis
