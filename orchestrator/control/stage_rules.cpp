#include "orchestrator/control/stage_rules.h"

#include "orchestrator/plan/confirm.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/plan/winners.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/sweep/own_program.h"

namespace trawl::control {
namespace {

// Outside a search, only the leaders and the trials that ran out of memory matter to a runner.
constexpr std::size_t kMostRivalsPassedOn = 100;

int least_runs(const plan::Context& context, const spec::Stage& stage, const std::string& gpu,
               const RunNoise& noise) {
  if (stage.confirms) return plan::runs_to_confirm(noise);
  if (plan::stage_on(stage, context.site(), gpu).remeasure == 0) return 1;
  // Two runs alone would give a very wide interval.
  const bool stands_alone =
      &stage == &context.sweep.stages.back() && noise.freedom == 0 && stage.space.size() < 2;
  return std::max(stage.least_runs, stands_alone ? 3 : 2);
}

std::vector<KnownTrial> known_to_job(const spec::Site& site, const store::JobPlanned& job,
                                     const spec::Stage& stage, const std::vector<store::Trial>& finished) {
  std::vector<KnownTrial> known;
  for (const auto& outcome : finished) {
    // The runner may come to measure it again, so it is told only of those that its job can hold.
    const bool fits = outcome.resources.cpus <= job.resources.cpus &&
                      outcome.resources.mem <= job.resources.mem &&
                      spec::fits_in(site, outcome.gpu, outcome.resources, job.resources);
    const bool matters = stage.adaptive || (stage.ladder && outcome.state != TrialState::kCancelled) ||
                         outcome.state == TrialState::kOutOfMemory ||
                         (outcome.state == TrialState::kDone && stage.remeasure > 0);
    if (fits && matters && spec::allocated_gpu(site, outcome.gpu) == job.gpu)
      known.push_back({order_for(site, job, outcome, outcome.id, outcome.timeout), outcome, outcome.facts,
                       outcome.reused_from.has_value()});
  }
  if (stage.searches()) return known;
  std::ranges::stable_sort(known, std::greater(),
                           [](const KnownTrial& trial) { return value_of(trial.result.rate); });
  if (known.size() > 2 * kMostRivalsPassedOn)
    known.erase(known.begin() + kMostRivalsPassedOn, known.end() - kMostRivalsPassedOn);
  return known;
}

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

StageRules rules_for(const plan::Context& context, const store::Database& database,
                     const store::JobPlanned& job, const store::AssignedWork& work) {
  const spec::Stage& stage = context.sweep.stages[work.stage];
  const store::ClusterKey key{context.sweep.id, context.site().name};
  StageRules rules{plan::ranking_of(context.sweep, stage, store::load_noise(database, key, stage.mode)),
                   stage.remeasure, stage.searches() ? stage.space : Space{}, stage.seed, stage.ladder};
  std::ranges::copy_if(rules.space.names(), std::back_inserter(rules.taken), [&](const std::string& name) {
    return spec::asks_for_parameter(context.cluster(), stage, name);
  });
  // Trials that are planned ahead can come before the stages in between have opened.
  auto earlier = store::load_stages(database, key);
  earlier.resize(work.stage);
  for (const store::TrialPlanned& trial : work.trials) {
    if (!rules.starts.contains(trial.gpu))
      rules.starts[trial.gpu] = {plan::current_settings(context, earlier, trial.gpu),
                                 least_runs(context, stage, trial.gpu, rules.noise)};
  }
  rules.known = known_to_job(context.site(), job, stage, store::load_outcomes(database, key, work.stage));
  return rules;
}

}  // namespace trawl::control
