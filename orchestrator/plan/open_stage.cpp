#include "orchestrator/plan/open_stage.h"

#include <algorithm>

#include "orchestrator/plan/confirm.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/plan/fit.h"
#include "orchestrator/plan/reuse.h"

namespace trawl::plan {

namespace {

std::optional<store::TrialReused> earlier_result(const Context& context, const store::TrialPlanned& trial) {
  const spec::Stage& stage = context.sweep.stages[trial.stage];
  if (context.reusable == nullptr || context.reusable->empty() || trial.blank != 0 ||
      !stage.profile.is_null())
    return std::nullopt;
  const auto found = context.reusable->find(reuse_key(stage, trial));
  if (found == context.reusable->end()) return std::nullopt;
  store::TrialReused reused = found->second;
  reused.trial = trial.trial;
  return reused;
}

// So that waits for different GPU types run side by side. It looks past the stages that hand nothing on.
std::vector<store::TrialPlanned> trials_ahead(const Context& context,
                                              std::vector<store::OpenedStage> earlier) {
  const auto& stages = context.sweep.stages;
  const std::size_t opening = earlier.size();
  const bool has_been_planned = opening > 0 && !stages[opening - 1].hands_on();
  if (!context.cluster().fits_protocol || context.site().is_local() || has_been_planned) return {};
  while (earlier.size() < stages.size() && !stages[earlier.size()].hands_on() &&
         !stages[earlier.size()].confirms)
    earlier.emplace_back();
  if (earlier.size() == opening || earlier.size() == stages.size()) return {};
  if (stages[earlier.size()].ladder) return expand_stage(context, earlier);
  if (!stages[earlier.size()].confirms) return {};
  // On the winner's own type, the start must wait to take turns with it.
  auto trials = trials_to_confirm(context, earlier);
  trials.resize(trials.size() == 2 && trials[0].gpu != trials[1].gpu ? 1 : 0);
  return trials;
}

Strings gpus_of(const std::vector<store::TrialPlanned>& trials) {
  Strings gpus;
  for (const auto& trial : trials) {
    if (!is_one_of(trial.gpu, gpus)) gpus.push_back(trial.gpu);
  }
  return gpus;
}

}  // namespace

store::Records open_next_stage(const Context& context, const store::Snapshot& snapshot) {
  const auto& earlier = snapshot.stages;
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  std::vector<store::TrialPlanned> trials =
      stage.confirms ? trials_to_confirm(context, earlier) : expand_stage(context, earlier);
  store::StageOpened opened{static_cast<int>(earlier.size()),
                            stage.confirms ? gpus_of(trials) : stage_gpus(context, earlier),
                            earlier.empty() ? 0 : earlier.back().last_trial};
  if (!snapshot.planned_ahead.empty()) {
    std::erase_if(trials, [&](const store::TrialPlanned& trial) {
      return stage.confirms ? trial.configuration == 0 : is_one_of(trial.gpu, snapshot.planned_ahead);
    });
  }
  // A gain is confirmed only by runs that took turns.
  const bool may_reuse = !stage.confirms || std::ranges::all_of(trials, [&](const auto& trial) {
    return earlier_result(context, trial).has_value();
  });
  std::ranges::move(trials_ahead(context, earlier), std::back_inserter(trials));

  store::Records records;
  const Precedents precedents = precedents_of(earlier);
  for (store::TrialPlanned& trial : trials) {
    trial.number = ++opened.last_trial;
    trial.trial = context.trial_id(trial.number);
    const auto reused = may_reuse ? earlier_result(context, trial) : std::nullopt;
    const auto not_run =
        reused || trial.skip ? std::nullopt : known_failure(context, earlier, precedents, trial);
    if (not_run && not_run->state == TrialState::kSkipped) trial.skip = not_run->cause;
    records.push_back(context.record(trial));
    if (reused) records.push_back(context.record(*reused));
    // As a failure, which a retry takes up again.
    if (not_run && !trial.skip)
      records.push_back(
          context.record(store::TrialsAbandoned{{trial.trial}, not_run->state, not_run->cause}));
  }
  records.push_back(context.record(opened));
  return records;
}

}  // namespace trawl::plan
