#include "orchestrator/control/stage_rules.h"

#include "orchestrator/spec/site/allocation.h"

namespace trawl::control {
namespace {

// Outside an adaptive search, only the leaders and the trials that ran out of memory matter to a runner.
constexpr std::size_t kMostRivalsPassedOn = 100;

KnownTrial as_known(const spec::Site& site, const store::JobPlanned& job,
                    const store::TrialOutcome& outcome) {
  const store::TrialPlanned planned{.trial = outcome.id,
                                    .gpu = outcome.gpu,
                                    .swept = outcome.swept,
                                    .params = outcome.params,
                                    .resources = outcome.resources,
                                    .env = outcome.env,
                                    .timeout = outcome.timeout};
  return {order_for(site, job, planned),
          {.state = outcome.state,
           .samples_per_s = outcome.samples_per_s,
           .ci_low = outcome.ci_low,
           .ci_high = outcome.ci_high,
           .flags = outcome.flags,
           .measurements = outcome.measurements,
           .run = outcome.run}};
}

}  // namespace

TrialOrder order_for(const spec::Site& site, const store::JobPlanned& job, const store::TrialPlanned& trial) {
  const bool job_has_spare_cpus = site.is_local() || site.whole_node || is_one_of("cpus", site.omit);
  return {.id = trial.trial,
          .gpu = trial.gpu,
          .params = trial.params,
          .env = trial.env,
          .cpus = trial.resources.cpus,
          .confined = job_has_spare_cpus || trial.resources.cpus < job.resources.cpus,
          .mem = trial.resources.mem,
          .timeout = trial.timeout,
          .swept = trial.swept,
          .blank = trial.blank != 0,
          .nodes = trial.resources.nodes,
          .gpus_per_node = trial.resources.gpus_per_node,
          .ranks_per_node = trial.resources.ranks_per_node,
          .node_cpus = job.resources.cpus_per_node()};
}

StageRules rules_for(const spec::Site& site, const store::JobPlanned& job, const spec::Stage& stage,
                     const std::vector<store::TrialOutcome>& finished) {
  StageRules rules{stage.objective, stage.tolerance, stage.remeasure, stage.adaptive ? stage.space : Space{},
                   stage.seed};
  for (const auto& outcome : finished) {
    // The runner may come to measure it again, so it is told only of those that its job can hold.
    const bool fits = outcome.resources.cpus <= job.resources.cpus &&
                      outcome.resources.mem <= job.resources.mem &&
                      spec::fits_in(site, outcome.gpu, outcome.resources, job.resources);
    const bool matters = stage.adaptive || outcome.state == trial_state::kOutOfMemory ||
                         (outcome.state == trial_state::kDone && stage.remeasure > 0);
    if (fits && matters && spec::allocated_gpu(site, outcome.gpu) == job.gpu)
      rules.known.push_back(as_known(site, job, outcome));
  }
  if (stage.adaptive) return rules;
  std::ranges::stable_sort(rules.known, std::greater(),
                           [](const KnownTrial& trial) { return trial.result.samples_per_s; });
  if (rules.known.size() > 2 * kMostRivalsPassedOn)
    rules.known.erase(rules.known.begin() + kMostRivalsPassedOn, rules.known.end() - kMostRivalsPassedOn);
  return rules;
}

}  // namespace trawl::control
