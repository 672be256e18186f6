#include "orchestrator/plan/expand.h"

#include "common/protocol.h"
#include "common/units.h"
#include "orchestrator/spec/allocation.h"
#include "orchestrator/spec/space.h"

namespace trawl::plan {
namespace {

using store::StageDecided;
using store::StageState;

// The latest stage that handed something on and meets the condition.
template <typename Condition>
const StageState* latest(const Context& context, const std::vector<StageState>& earlier,
                         Condition condition) {
  for (std::size_t i = earlier.size(); i-- > 0;) {
    const auto& decision = earlier[i].decision;
    if (!context.sweep.stages[i].baseline && decision && !decision->winners.empty() && condition(earlier[i]))
      return &earlier[i];
  }
  return nullptr;
}

const StageState* previous(const Context& context, const std::vector<StageState>& earlier) {
  return latest(context, earlier, [](const StageState&) { return true; });
}

Strings recommended_gpus(const Context& context, const std::vector<StageState>& earlier) {
  const auto compares = [](const StageState& stage) { return stage.gpus.size() > 1; };
  if (const auto* comparison = latest(context, earlier, compares)) return comparison->decision->recommended;
  if (const auto* last = previous(context, earlier)) return last->gpus;
  return {protocol::kNoGpu};
}

}  // namespace

Strings stage_gpus(const Context& context, const std::vector<StageState>& earlier) {
  const Strings& list = context.sweep.stages[earlier.size()].gpus;
  Strings names = list;
  if (list.empty() || is_one_of(spec::kRecommendedGpus, list))
    std::ranges::copy(recommended_gpus(context, earlier), std::back_inserter(names));
  return spec::named_gpus(context.site(), names);
}

spec::Settings inherited_settings(const Context& context, const std::vector<StageState>& earlier,
                                  const std::string& gpu) {
  const StageState* last = previous(context, earlier);
  if (last == nullptr) return spec::Settings::object();
  const auto& winners = last->decision->winners;
  const auto same_gpu = std::ranges::find(winners, gpu, &store::Winner::gpu);
  return (same_gpu != winners.end() ? *same_gpu : winners.front()).chosen;
}

double trial_timeout(const spec::Stage& stage, const spec::Settings& settings) {
  return settings.value(spec::kTrialTimeout,
                        std::max(10 * kMinute, 2 * stage.measure.max_time + 5 * kMinute));
}

std::vector<store::TrialPlanned> expand_stage(const Context& context,
                                              const std::vector<StageState>& earlier) {
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  std::vector<store::TrialPlanned> trials;
  for (const auto& gpu : stage_gpus(context, earlier)) {
    spec::Settings settings = spec::starting_settings(context.cluster(), gpu);
    settings.update(inherited_settings(context, earlier, gpu));
    settings.update(stage.fixed);
    spec::for_each_configuration(stage, gpu, spec::Settings(settings), [&](const spec::Settings& swept) {
      settings.update(swept);
      trials.push_back({.stage = static_cast<int>(earlier.size()),
                        .configuration = std::ssize(trials),
                        .gpu = gpu,
                        .swept = swept,
                        .params = spec::section(settings),
                        .resources = spec::section(settings, spec::kResourcePrefix),
                        .env = spec::section(settings, spec::kEnvPrefix),
                        .timeout = trial_timeout(stage, settings)});
    });
  }
  // Repeats go round by round, so that a slow spell of the machine does not fall on one configuration.
  const std::size_t configurations = trials.size();
  trials.reserve(configurations * stage.repeats);
  for (int repeat = 2; repeat <= stage.repeats; ++repeat) {
    for (std::size_t i = 0; i < configurations; ++i) trials.emplace_back(trials[i]).repeat = repeat;
  }
  std::int64_t number = earlier.empty() ? 0 : earlier.back().last_trial;
  for (auto& trial : trials) {
    trial.number = ++number;
    trial.trial = context.trial_id(number);
  }
  return trials;
}

}  // namespace trawl::plan
