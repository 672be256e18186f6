#include "orchestrator/analysis/results/measured.h"

#include "orchestrator/plan/effect.h"
#include "orchestrator/plan/winners.h"

namespace trawl::analysis {
namespace {

void add_stage_findings(const spec::Cluster& cluster, const spec::Stage& stage,
                        const std::vector<store::Trial>& outcomes, const RunNoise& noise,
                        SweepResults& results) {
  for (const store::Trial& trial : outcomes) {
    for (const auto& flag : trial.flags) results.flagged[flag].push_back(trial.id);
    if (trial.state == TrialState::kOutOfMemory)
      results.too_large[{cluster.site.name, trial.gpu}].push_back(trial.params);
    if (!is_over(trial.state) || trial.state == TrialState::kCancelled)
      results.cut_short.insert({cluster.site.name, stage.name, trial.gpu});
    if (stage.mode == Mode::kTrain && trial.cause)
      results.unmeasured.emplace(std::pair(cluster.site.name, trial.gpu), *trial.cause);
  }
  for (plan::Configuration& one : plan::fold_repeats(outcomes, stage.objective, noise)) {
    one.cluster = cluster.site.name;
    one.stage = stage.name;
    one.mode = stage.mode;
    if (one.can_win() && one.has_full_result())
      results.measured.push_back({std::move(one), &cluster, &stage});
  }
}

void add_remarks(const spec::Cluster& cluster, const spec::Stage& stage, const store::StageDecided& decision,
                 SweepResults& results) {
  Strings remarks = decision.remarks;
  if (decision.skipped && !stage.looks_at_sharing())
    remarks.push_back(fmt::format("Stage '{}' was skipped: {}.", stage.name, decision.note));
  for (std::string& remark : remarks) {
    if (results.sweep.clusters.size() > 1) remark = fmt::format("[{}] {}", cluster.site.name, remark);
    if (!is_one_of(remark, results.remarks)) results.remarks.push_back(remark);
  }
}

}  // namespace

bool Measured::is_twin_of(const Measured& other) const {
  return cluster == other.cluster && gpu == other.gpu && mode == other.mode &&
         changes_from(settings(), other.all_settings()).empty() &&
         changes_from(other.settings(), all_settings()).empty();
}

// On the same cluster and GPU type if there is one, and otherwise the one that is hardest to beat.
const Measured* SweepResults::start_for(const Measured& chosen) const {
  const auto preference = [&](const Measured& one) {
    return std::tuple(one.cluster == chosen.cluster, !one.stands_in(), one.of_stage->confirms,
                      !one.of_stage->ladder, one.gpu == chosen.gpu, one.samples_per_s());
  };
  const Measured* found = nullptr;
  for (const Measured& one : measured) {
    // The user's own type may have come too late for the baseline.
    const bool is_foot_of_ladder = one.of_stage->ladder && one.swept.empty() &&
                                   one.of_cluster->fits_protocol && one.gpu == one.of_cluster->starting_gpu;
    const bool is_start =
        is_foot_of_ladder || one.of_stage->baseline || (one.of_stage->confirms && one.configuration == 0);
    if (is_start && one.mode == chosen.mode && (found == nullptr || preference(one) > preference(*found)))
      found = &one;
  }
  return found;
}

const Measured* SweepResults::find(const std::string& trial) const {
  const auto found =
      std::ranges::find_if(measured, [&](const Measured& one) { return is_one_of(trial, one.trials); });
  return found == measured.end() ? nullptr : &*found;
}

plan::Forecaster SweepResults::forecaster(const Measured& one) const {
  return {sweep, one.of_cluster->site, plan::as_winner(one), one.measurements, waits};
}

std::string SweepResults::name(const Measured& one) const {
  const Resources& resources = one.resources;
  std::string text = one.gpu;
  if (resources.ranks() > 1) text += fmt::format(" \u00d7 {}", resources.ranks());
  if (resources.nodes > 1) text += fmt::format(" ({} nodes)", resources.nodes);
  return sweep.clusters.size() > 1 ? text + " on " + one.cluster : text;
}

SweepResults gather_results(const store::Database& database, const spec::Sweep& sweep,
                            const store::Waits& waits) {
  SweepResults results{sweep, database, waits};
  for (const spec::Cluster& cluster : sweep.clusters) {
    const store::ClusterKey key{sweep.id, cluster.site.name};
    const auto stages = store::load_stages(database, key);
    for (const auto& gpu : store::list_late_gpus(database, key)) results.late.emplace(key.cluster, gpu);
    std::map<Mode, RunNoise> noises;
    for (int number = 0; number < std::ssize(sweep.stages); ++number) {
      const spec::Stage& stage = sweep.stages[number];
      if (!stage.profile.is_null()) continue;
      if (!noises.contains(stage.mode)) noises[stage.mode] = store::load_noise(database, key, stage.mode);
      add_stage_findings(
          cluster, stage,
          plan::skip_ineffective(sweep, stages, number, store::load_outcomes(database, key, number)),
          noises[stage.mode], results);
      if (number < std::ssize(stages))
        add_remarks(cluster, stage, stages[number].decision.value_or(store::StageDecided{}), results);
    }
  }
  for (const Measured& one : results.measured) {
    if (one.mode == Mode::kTrain) results.unmeasured.erase({one.cluster, one.gpu});
  }
  return results;
}

RealWork real_work(const SweepResults& results, const std::vector<const Measured*>& among) {
  const Work& work = results.sweep.work;
  std::vector<store::Winner> winners;
  winners.reserve(among.size());
  for (const Measured* one : among) winners.push_back(plan::as_winner(*one));
  const Measured* start = among.empty() ? nullptr : results.start_for(*among[0]);
  if (const auto samples =
          plan::samples_of_work(work, winners, start == nullptr ? std::nullopt : value_of(start->rate)))
    return {*samples, work.epochs ? "epochs" : work.samples ? "given" : "time_limit"};
  return {plan::samples_of_a_day(winners), "default"};
}

Strings differences(const Measured& one, const Measured& other) {
  const Settings own = one.params_and_env();
  const Settings others = other.params_and_env();
  Settings all = own;
  all.update(others);
  Strings names;
  for (const auto& [name, value] : all.items()) {
    if (own.value(name, Json()) != others.value(name, Json())) names.push_back(name);
  }
  return names;
}

}  // namespace trawl::analysis
