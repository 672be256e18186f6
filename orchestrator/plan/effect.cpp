#include "orchestrator/plan/effect.h"

#include <fmt/format.h>

#include "common/text/output_pattern.h"
#include "common/trial/flags.h"

namespace trawl::plan {
namespace {

// Steps that differ by less may differ by chance.
constexpr double kClearlyLonger = 1.1;

// One result, as evidence of what a parameter does.
struct Witness {
  double planned = 0;
  Json used;
  std::optional<double> samples_per_step;
  std::string gpu;
  std::optional<double> samples_per_s;
};

std::optional<double> planned_value(const Json& params, const std::string& name) {
  const Json value = params.value(name, name == kBatchScale ? Json(1) : Json());
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

Json used_value(const Json& used, const std::string& name) {
  const bool is_batch = name == kBatchScale || name == kGlobalBatchSize;
  return used.is_object() ? used.value(is_batch ? kBatchSize : name, Json()) : Json();
}

// Equal for results that differ in nothing else that could change the value used.
std::string circumstances(const TrialConfig& config, const std::string& name) {
  Json params = config.params;
  for (const auto& knob : kLoaderKnobs) {
    if (!sizes_batch(knob) || name == kGlobalBatchSize || name == kNumWorkers) params.erase(knob);
  }
  params.erase(name);
  return dump(
      Json{params, config.env, config.resources.ranks(), name == kNumWorkers ? config.resources.cpus : 0});
}

std::optional<std::string> find_no_effect(const store::Trial& trial, const std::string& name, double planned,
                                          const std::vector<Witness>& others) {
  const std::string setting = describe_setting(name, trial.params.value(name, Json()));
  if (const Json used = used_value(trial.used, name); used.is_number()) {
    const auto samples = figure_in(trial.measurements, kStepSamplesMetric);
    const auto ran_alike = [&](const Witness& other) {
      // With the same batches, more accumulation is an effect too.
      const bool steps_differ = name != kNumWorkers && samples && other.samples_per_step &&
                                std::max(*samples, *other.samples_per_step) >
                                    kClearlyLonger * std::min(*samples, *other.samples_per_step);
      return other.planned != planned && other.used == used && !steps_differ;
    };
    if (std::ranges::none_of(others, ran_alike)) return std::nullopt;
    return fmt::format("{} took no effect: the program used {}, as it did with another value", setting,
                       plain_text(used));
  }
  if (is_one_of(name, trial.facts.unreceived)) return setting + " never reached the program";
  const auto took_as_long = [&](const Witness& other) {
    return other.gpu == trial.gpu && other.planned < planned && other.samples_per_s &&
           planned / value_of(trial.rate).value_or(1) < kClearlyLonger * other.planned / *other.samples_per_s;
  };
  if (std::ranges::none_of(others, took_as_long)) return std::nullopt;
  return fmt::format(
      "{} may have taken no effect, since its steps took no longer than a smaller batch's; to confirm it, "
      "add a batch_size pattern to 'metrics'",
      setting);
}

bool is_in_question(const store::Trial& trial, const std::string& name) {
  const auto planned = planned_value(trial.params, name);
  if (trial.state != TrialState::kDone || !planned) return false;
  if (const Json used = used_value(trial.used, name); used.is_number())
    return name == kBatchScale ? *planned != 1 : used != *planned;
  return (name == kBatchSize || name == kGlobalBatchSize) && trial.has_flag(trial_flag::kBatchAssumed);
}

}  // namespace

std::vector<store::Trial> skip_ineffective(const spec::Sweep& sweep,
                                           const std::vector<store::OpenedStage>& stages, std::size_t number,
                                           std::vector<store::Trial> outcomes) {
  // The standard protocol may have come to sweep sizes in place of scales.
  Strings names = sweep.stages[number].space.names();
  if (is_one_of(kBatchScale, names) && !outcomes.empty() && !outcomes[0].swept.contains(kBatchScale))
    std::ranges::replace(names, std::string(kBatchScale), std::string(kBatchSize));
  for (const auto& name : names) {
    if (std::ranges::none_of(outcomes, [&](const auto& trial) { return is_in_question(trial, name); }))
      continue;
    std::map<std::string, std::vector<Witness>> witnesses;
    const auto add = [&](const auto& result, std::optional<double> samples_per_step) {
      const auto planned = planned_value(result.params, name);
      if (!planned) return;
      witnesses[circumstances(result, name)].push_back(
          {*planned, used_value(result.used, name), samples_per_step, result.gpu, value_of(result.rate)});
    };
    for (const store::Trial& trial : outcomes) {
      if (trial.state == TrialState::kDone) add(trial, figure_in(trial.measurements, kStepSamplesMetric));
    }
    for (std::size_t i = 0; i < std::min(number, stages.size()); ++i) {
      const auto& decision = stages[i].decision;
      if (!decision || sweep.stages[i].mode != sweep.stages[number].mode) continue;
      for (const store::Winner& winner : decision->winners) add(winner, winner.samples_per_step);
    }
    for (store::Trial& trial : outcomes) {
      if (!is_in_question(trial, name)) continue;
      const auto cause = find_no_effect(trial, name, planned_value(trial.params, name).value_or(0),
                                        witnesses[circumstances(trial, name)]);
      if (!cause) continue;
      trial.state = TrialState::kSkipped;
      trial.cause = *cause;
      trial.flags.emplace_back(trial_flag::kNoEffect);
    }
  }
  return outcomes;
}

}  // namespace trawl::plan
