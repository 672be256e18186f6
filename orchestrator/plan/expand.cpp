#include "orchestrator/plan/expand.h"

#include "common/protocol.h"
#include "common/text/units.h"
#include "common/trial/memory.h"
#include "common/trial/ranking.h"
#include "orchestrator/plan/fit.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/sweep/configurations.h"

namespace trawl::plan {
namespace {

using store::OpenedStage;
using store::StageDecided;

// The latest stage that handed something on and meets the condition.
template <typename Condition>
const OpenedStage* latest(const Context& context, const std::vector<OpenedStage>& earlier,
                          Condition condition) {
  for (std::size_t i = earlier.size(); i-- > 0;) {
    const auto& decision = earlier[i].decision;
    if (context.sweep.stages[i].hands_on() && decision && !decision->winners.empty() && condition(earlier[i]))
      return &earlier[i];
  }
  return nullptr;
}

const OpenedStage* previous(const Context& context, const std::vector<OpenedStage>& earlier) {
  return latest(context, earlier, [](const OpenedStage&) { return true; });
}

Strings recommended_gpus(const Context& context, const std::vector<OpenedStage>& earlier) {
  const auto compares = [&](const OpenedStage& stage) {
    return stage.gpus.size() > 1 && !context.sweep.stages[&stage - earlier.data()].hands_on_only_env();
  };
  if (const auto* comparison = latest(context, earlier, compares)) {
    const auto is_cancelled = [&](const std::string& gpu) {
      return is_one_of(gpu, context.requests.cancelled_gpus);
    };
    Strings gpus = comparison->decision->recommended;
    std::erase_if(gpus, is_cancelled);
    for (const store::Winner& winner : comparison->decision->winners) {
      if (gpus.empty() && !is_cancelled(winner.gpu)) gpus = {winner.gpu};
    }
    // Only a stage that hands on could change the order of two that are close.
    if (gpus.size() > 1 && !context.sweep.stages[earlier.size()].hands_on()) gpus.resize(1);
    return gpus;
  }
  if (const auto* last = previous(context, earlier)) return last->gpus;
  return {protocol::kNoGpu};
}

std::optional<std::string> lack_of_gpu_memory(const Context& context, const std::vector<OpenedStage>& earlier,
                                              const store::TrialPlanned& trial) {
  const spec::GpuType* type = context.site().find_gpu(trial.gpu);
  const auto trains = [&](std::size_t stage) {
    const Mode mode = context.sweep.stages[stage].mode;
    return mode == Mode::kTrain || mode == Mode::kSynthetic;
  };
  if (type == nullptr || !type->memory || !trains(earlier.size()) || trial.blank != 0) return std::nullopt;
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    const auto& decision = earlier[i].decision;
    if (!decision || !trains(i)) continue;
    for (const store::Winner& known : decision->winners) {
      const double needed = known.gpu_memory.value_or(0) * trial.resources.copies();
      if (needed <= static_cast<double>(*type->memory) ||
          (known.gpu == trial.gpu && trial.resources.copies() <= known.resources.copies()) ||
          known.resources.gpus() < trial.resources.gpus() ||
          !needs_as_much_memory(trial, known, Memory::kGpu))
        continue;
      return fmt::format("{} has {} of memory, and this needed {} on {}", trial.gpu,
                         format_bytes(*type->memory), format_bytes(std::llround(needed)), known.gpu);
    }
  }
  return std::nullopt;
}

// The job must hold whatever the search comes to choose.
Settings largest_swept_resources(const spec::Stage& stage, const Settings& settings) {
  Settings largest = Settings::object();
  for (const auto& name : {kCpus, kMem}) {
    if (is_one_of(name, stage.space.names()))
      largest[name] = std::ranges::max(spec::values_in_stage(stage, settings, name));
  }
  return largest;
}

bool is_only_for_reference(const spec::Stage& stage, const spec::Site& site, const std::string& gpu) {
  return gpu == protocol::kNoGpu && spec::named_gpus(site, stage.gpus).size() > 1;
}

// Visits one trial again and again, with each configuration's values.
void for_each_configuration_on(const Context& context, const std::vector<OpenedStage>& earlier,
                               const std::string& gpu,
                               const std::function<void(store::TrialPlanned&)>& visit) {
  const FittedStage fitted = fit_stage(context, earlier);
  if (fitted.skip_reason) return;
  const spec::Stage stage = stage_on(fitted.stage, context.site(), gpu);

  Settings settings = fitted.defaults;
  settings.update(spec::starting_settings(context.cluster(), gpu));
  Settings inherited = inherited_settings(context, earlier, gpu);
  // What sufficed for one run would starve several.
  if (stage.looks_at_sharing()) inherited.erase(kCpus);
  const bool divides_cpus = context.site().divides_cpus && !inherited.contains(kCpus) &&
                            spec::values_in_stage(stage, context.cluster().settings, kCpus).front().is_null();
  spec::overlay_settings(settings, inherited);
  spec::overlay_settings(settings, stage.fixed);
  if (is_one_of(kBatchSize, stage.space.names())) settings.erase(kGlobalBatchSize);
  const Settings largest = stage.adaptive ? largest_swept_resources(stage, settings) : Settings::object();
  const bool sweeps_only_params = std::ranges::all_of(stage.space.names(), is_parameter);

  store::TrialPlanned trial{.stage = static_cast<int>(earlier.size()), .blank = stage.searches() ? 1 : 0};
  trial.gpu = gpu;
  bool is_first = true;
  // A search gets as many trials as it could need, but none of their values.
  spec::for_each_configuration(stage, gpu, Settings(settings), [&](const Settings& swept) {
    trial.swept = stage.searches() ? Settings::object() : swept;
    if (!std::exchange(is_first, false) && sweeps_only_params) {
      trial.params.update(trial.swept);
    } else {
      settings.update(stage.searches() ? largest : swept);
      trial.params = section(settings);
      trial.resources = resources_in(settings, gpu);
      trial.env = section(settings, kEnvPrefix).get<Environment>();
      trial.timeout = trial_timeout(stage, settings);
      if (divides_cpus) trial.resources.cpus = std::max(1, trial.resources.cpus / trial.resources.ranks());
    }
    trial.skip = share_global_batch(trial.params, trial.resources.ranks());
    if (!trial.skip) trial.skip = spec::too_many_gpus(context.site(), gpu, trial.resources);
    if (!trial.skip && trial.resources.copies() > 1 && trial.resources.ranks() > 1)
      trial.skip = "runs_per_gpu is for a trial with one rank";
    if (!trial.skip) trial.skip = lack_of_gpu_memory(context, earlier, trial);
    visit(trial);
  });
}

}  // namespace

Strings stage_gpus(const Context& context, const std::vector<OpenedStage>& earlier) {
  const Strings list = fit_stage(context, earlier).stage.gpus;
  Strings names = list;
  if (list.empty() || is_one_of(spec::kRecommendedGpus, list))
    std::ranges::copy(recommended_gpus(context, earlier), std::back_inserter(names));
  return spec::named_gpus(context.site(), names);
}

Settings inherited_settings(const Context& context, const std::vector<OpenedStage>& earlier,
                            const std::string& gpu) {
  const OpenedStage* last = previous(context, earlier);
  if (last == nullptr) return Settings::object();
  const auto& winners = last->decision->winners;
  const auto same_gpu = std::ranges::find(winners, gpu, &store::Winner::gpu);
  const Settings& chosen = (same_gpu != winners.end() ? *same_gpu : winners.front()).chosen;
  const auto position = last - earlier.data();
  if (!context.sweep.stages[position].hands_on_only_env()) return chosen;
  Settings settings = inherited_settings(context, {earlier.begin(), earlier.begin() + position}, gpu);
  settings.update(with_prefix(section(chosen, kEnvPrefix), kEnvPrefix));
  return settings;
}

spec::Stage stage_on(spec::Stage stage, const spec::Site& site, const std::string& gpu) {
  if (stage.ladder && is_only_for_reference(stage, site, gpu)) {
    stage.ladder = false;
    stage.space = {};
  }
  if (stage.space.size() < 2 && (stage.baseline || is_only_for_reference(stage, site, gpu)))
    stage.remeasure = 0;
  return stage;
}

std::int64_t runs_to_remeasure(const spec::Stage& stage, std::int64_t trials) {
  if (stage.confirms) return trials * (runs_to_confirm({}) - 1);
  if (stage.remeasure == 0) return 0;
  return std::min<std::int64_t>(trials, kMostRunAgainAnyway) + (trials > 1 ? stage.remeasure : 0);
}

double trial_timeout(const spec::Stage& stage, const Settings& settings) {
  return settings.value(kTrialTimeout, std::max(10 * kMinute, 2 * stage.measure.max_time + 5 * kMinute));
}

void for_each_trial(const Context& context, const std::vector<OpenedStage>& earlier,
                    const std::function<void(const store::TrialPlanned&)>& visit) {
  std::int64_t number = earlier.empty() ? 0 : earlier.back().last_trial;
  // Repeats go round by round, so that a slow spell of the machine does not fall on one configuration.
  for (int repeat = 1; repeat <= context.sweep.stages[earlier.size()].repeats; ++repeat) {
    std::int64_t configuration = 0;
    for (const auto& gpu : stage_gpus(context, earlier)) {
      for_each_configuration_on(context, earlier, gpu, [&](store::TrialPlanned& trial) {
        trial.number = ++number;
        trial.trial = context.trial_id(number);
        trial.configuration = configuration++;
        trial.repeat = repeat;
        visit(trial);
      });
    }
  }
}

std::optional<store::TrialPlanned> first_trial_on(const Context& context,
                                                  const std::vector<OpenedStage>& earlier,
                                                  const std::string& gpu) {
  std::optional<store::TrialPlanned> first;
  for_each_configuration_on(context, earlier, gpu, [&](const store::TrialPlanned& trial) {
    if (!first) first = trial;
  });
  return first;
}

std::vector<store::TrialPlanned> expand_stage(const Context& context,
                                              const std::vector<OpenedStage>& earlier) {
  std::vector<store::TrialPlanned> trials;
  for_each_trial(context, earlier, [&](const store::TrialPlanned& trial) { trials.push_back(trial); });
  return trials;
}

int runs_to_confirm(const RunNoise& noise) {
  constexpr double kQuiet = 0.01;
  constexpr double kVeryNoisy = 0.08;
  const double deviation = noise.deviation().value_or(kQuiet);
  return deviation < kQuiet ? 2 : deviation < kVeryNoisy ? 4 : 6;
}

}  // namespace trawl::plan
