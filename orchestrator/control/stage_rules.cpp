#include "orchestrator/control/stage_rules.h"

#include "orchestrator/spec/site/allocation.h"

namespace trawl::control {
namespace {

// Outside an adaptive search, only the leaders and the trials that ran out of memory matter to a runner.
constexpr std::size_t kMostRivalsPassedOn = 100;

}  // namespace

TrialOrder order_for(const spec::Site& site, const store::JobPlanned& job, const TrialConfig& config,
                     const std::string& id, double timeout) {
  const bool job_has_spare_cpus = site.is_local() || site.whole_node || is_one_of("cpus", site.omit);
  TrialOrder order{config, id, job_has_spare_cpus || config.resources.cpus < job.resources.cpus, timeout};
  order.node_cpus = job.resources.cpus_per_node();
  // That limit is on the job.
  order.resources.time.reset();
  return order;
}

StageRules rules_for(const spec::Site& site, const store::JobPlanned& job, const spec::Stage& stage,
                     const std::vector<store::Trial>& finished) {
  StageRules rules{stage.objective, stage.tolerance, stage.remeasure, stage.adaptive ? stage.space : Space{},
                   stage.seed};
  for (const auto& outcome : finished) {
    // The runner may come to measure it again, so it is told only of those that its job can hold.
    const bool fits = outcome.resources.cpus <= job.resources.cpus &&
                      outcome.resources.mem <= job.resources.mem &&
                      spec::fits_in(site, outcome.gpu, outcome.resources, job.resources);
    const bool matters = stage.adaptive || outcome.state == TrialState::kOutOfMemory ||
                         (outcome.state == TrialState::kDone && stage.remeasure > 0);
    if (fits && matters && spec::allocated_gpu(site, outcome.gpu) == job.gpu)
      rules.known.push_back({order_for(site, job, outcome, outcome.id, outcome.timeout), outcome});
  }
  if (stage.adaptive) return rules;
  std::ranges::stable_sort(rules.known, std::greater(),
                           [](const KnownTrial& trial) { return value_of(trial.result.rate); });
  if (rules.known.size() > 2 * kMostRivalsPassedOn)
    rules.known.erase(rules.known.begin() + kMostRivalsPassedOn, rules.known.end() - kMostRivalsPassedOn);
  return rules;
}

}  // namespace trawl::control
