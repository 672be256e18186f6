#include "orchestrator/analysis/results/measured.h"

#include "common/protocol.h"
#include "orchestrator/plan/effect.h"
#include "orchestrator/plan/winners.h"

namespace trawl::analysis {
namespace {

void add_stage_findings(const spec::Cluster& cluster, const spec::Stage& stage,
                        const std::vector<store::TrialOutcome>& outcomes, SweepResults& results) {
  std::map<std::string, const store::TrialOutcome*> by_id;
  std::map<std::int64_t, Strings> repeats;
  for (const store::TrialOutcome& trial : outcomes) {
    by_id[trial.id] = &trial;
    repeats[trial.configuration].push_back(trial.id);
    for (const auto& flag : trial.flags) results.flagged[flag].push_back(trial.id);
    if (trial.state == trial_state::kOutOfMemory)
      results.too_large[{cluster.site.name, trial.gpu}].push_back(trial.params);
    if (stage.mode == protocol::kTrainMode && !trial.cause.empty())
      results.unmeasured.emplace(std::pair(cluster.site.name, trial.gpu), trial.cause);
  }
  for (store::Winner& result : plan::qualified_configurations(stage, outcomes)) {
    const store::TrialOutcome& trial = *by_id.at(result.trial);
    if (result.samples_per_s > 0) {
      results.measured.push_back({&cluster, &stage, std::move(result), repeats[trial.configuration],
                                  trial.measurements, trial.flags, trial.facts});
    }
  }
}

void add_remarks(const spec::Cluster& cluster, const spec::Stage& stage, const store::StageDecided& decision,
                 SweepResults& results) {
  Strings remarks = decision.remarks;
  if (decision.skipped)
    remarks.push_back(fmt::format("Stage '{}' was skipped: {}.", stage.name, decision.note));
  for (std::string& remark : remarks) {
    if (results.sweep.clusters.size() > 1) remark = fmt::format("[{}] {}", cluster.site.name, remark);
    if (!is_one_of(remark, results.remarks)) results.remarks.push_back(remark);
  }
}

}  // namespace

bool Measured::differs_from(const Measured& other) const {
  return result.ci_low.value_or(rate()) > other.result.ci_high.value_or(other.rate()) ||
         other.result.ci_low.value_or(other.rate()) > result.ci_high.value_or(rate());
}

const Measured* SweepResults::find(const std::string& trial) const {
  const auto found =
      std::ranges::find_if(measured, [&](const Measured& one) { return is_one_of(trial, one.trials); });
  return found == measured.end() ? nullptr : &*found;
}

plan::Forecaster SweepResults::forecaster(const Measured& one) const {
  return {sweep, one.cluster->site, one.result, one.measurements, waits};
}

std::string SweepResults::name(const Measured& one) const {
  const Resources& resources = one.result.resources;
  std::string text = one.gpu();
  if (resources.ranks() > 1) text += fmt::format(" \u00d7 {}", resources.ranks());
  if (resources.nodes > 1) text += fmt::format(" ({} nodes)", resources.nodes);
  return sweep.clusters.size() > 1 ? text + " on " + one.cluster->site.name : text;
}

SweepResults gather_results(const store::Database& database, const spec::Sweep& sweep,
                            const store::Waits& waits) {
  SweepResults results{sweep, database, waits};
  for (const spec::Cluster& cluster : sweep.clusters) {
    const store::ClusterKey key{sweep.id, cluster.site.name};
    const auto stages = store::load_stages(database, key);
    for (int number = 0; number < std::ssize(sweep.stages); ++number) {
      const spec::Stage& stage = sweep.stages[number];
      if (!stage.profile.is_null()) continue;
      add_stage_findings(
          cluster, stage,
          plan::skip_ineffective(sweep, stages, number, store::load_outcomes(database, key, number)),
          results);
      if (number < std::ssize(stages))
        add_remarks(cluster, stage, stages[number].decision.value_or(store::StageDecided{}), results);
    }
  }
  for (const Measured& one : results.measured) {
    if (one.stage->mode == protocol::kTrainMode)
      results.unmeasured.erase({one.cluster->site.name, one.gpu()});
  }
  return results;
}

RealWork real_work(const spec::Work& work, const std::vector<const Measured*>& among) {
  std::vector<store::Winner> results;
  results.reserve(among.size());
  for (const Measured* one : among) results.push_back(one->result);
  if (const auto samples = plan::samples_of_work(work, results))
    return {*samples, work.epochs ? "epochs" : "given"};
  return {plan::samples_of_a_day(results), "default"};
}

Strings differences(const Measured& one, const Measured& other) {
  const Settings own = params_and_env(one.result.params, one.result.env);
  const Settings others = params_and_env(other.result.params, other.result.env);
  Settings all = own;
  all.update(others);
  Strings names;
  for (const auto& [name, value] : all.items()) {
    if (own.value(name, Json()) != others.value(name, Json())) names.push_back(name);
  }
  return names;
}

}  // namespace trawl::analysis
