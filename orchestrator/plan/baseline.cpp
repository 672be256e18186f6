#include "orchestrator/plan/baseline.h"

#include "common/trial/flags.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::plan {
namespace {

bool has_crashed(const store::Trial& trial) {
  return trial.ran && (trial.state == TrialState::kFailed || trial.has_flag(trial_flag::kNoSteps));
}

// No hardware and no setting would mend these. Status 2 is that of a wrong argument.
bool would_crash_anywhere(const store::Trial& trial) {
  static const Strings signs = {
      "ModuleNotFoundError", "ImportError",       "SyntaxError",     "IndentationError", "NameError",
      "with status 2:",      "FileNotFoundError", "with status 126", "with status 127",  "No such file"};
  return trial.has_flag(trial_flag::kNoSteps) || std::ranges::any_of(signs, [&](const std::string& sign) {
           return contains(trial.cause.value_or(""), sign);
         });
}

// Otherwise the crash may be due to values that no later stage has.
bool runs_starting_values(const spec::Stage& stage) {
  return stage.space.axes.empty() && section(stage.fixed, kResourcePrefix).size() == stage.fixed.size();
}

std::optional<std::string> another_gpu(const Context& context, std::size_t stage, const std::string& tried) {
  while (++stage < context.sweep.stages.size()) {
    for (const auto& gpu : spec::named_gpus(context.site(), context.sweep.stages[stage].gpus)) {
      if (gpu != tried && gpu != protocol::kNoGpu) return gpu;
    }
  }
  return std::nullopt;
}

}  // namespace

store::Records try_baseline_elsewhere(const Context& context, const store::Snapshot& snapshot) {
  const std::vector<store::OpenedStage> earlier(snapshot.stages.begin(), snapshot.stages.end() - 1);
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  const auto& outcomes = snapshot.outcomes.value();
  const auto is_in_doubt = [&](const store::Trial& trial) {
    return trial.gpu == outcomes[0].gpu && has_crashed(trial) && !would_crash_anywhere(trial);
  };
  // After a retry, later stages have taken the next numbers.
  const bool is_latest =
      std::ranges::all_of(earlier, [](const auto& one) { return one.decision.has_value(); });
  if (!is_latest || !stage.baseline || !runs_starting_values(stage) || outcomes.empty() ||
      !std::ranges::all_of(outcomes, is_in_doubt))
    return {};
  const auto gpu = another_gpu(context, earlier.size(), outcomes[0].gpu);
  return gpu ? add_baseline_on(context, snapshot, *gpu) : store::Records{};
}

store::Records add_baseline_on(const Context& context, const store::Snapshot& snapshot,
                               const std::string& gpu) {
  auto trial = first_trial_on(context, {snapshot.stages.begin(), snapshot.stages.end() - 1}, gpu);
  if (!trial || trial->skip) return {};
  trial->configuration = trial->number = snapshot.stages.back().last_trial + 1;
  trial->trial = context.trial_id(trial->number);
  Strings gpus = snapshot.stages.back().gpus;
  if (!is_one_of(gpu, gpus)) gpus.push_back(gpu);
  // The number is taken first, so that no later stage can have it.
  return {context.record(store::StageOpened{trial->stage, gpus, trial->number}), context.record(*trial)};
}

void judge_baseline(const spec::Stage& stage, const std::vector<store::Trial>& outcomes,
                    store::StageDecided& decision) {
  if (!stage.baseline || outcomes.empty()) return;
  decision.program_is_broken = std::ranges::all_of(outcomes, [&](const store::Trial& trial) {
    if (trial.has_flag(trial_flag::kNotRun) || !trial.ran)
      return trial.state == TrialState::kFailed && std::ranges::any_of(outcomes, has_crashed);
    return has_crashed(trial) && (runs_starting_values(stage) || would_crash_anywhere(trial));
  });
  for (const store::Trial& trial : outcomes) {
    if (runs_starting_values(stage) && has_crashed(trial) && !is_one_of(trial.gpu, decision.crashed_on) &&
        std::ranges::count(decision.winners, trial.gpu, &store::Winner::gpu) == 0)
      decision.crashed_on.push_back(trial.gpu);
  }
}

}  // namespace trawl::plan
