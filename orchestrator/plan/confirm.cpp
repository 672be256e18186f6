#include "orchestrator/plan/confirm.h"

#include <algorithm>

#include "orchestrator/plan/expand.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::plan {

namespace {

using Stages = std::vector<store::OpenedStage>;

const store::Winner* winner_on(const store::OpenedStage& stage, const std::string& gpu) {
  if (!stage.decision) return nullptr;
  const auto found = std::ranges::find(stage.decision->winners, gpu, &store::Winner::gpu);
  return found == stage.decision->winners.end() ? nullptr : &*found;
}

// Its place and its decision, if it has a winner.
std::pair<std::ptrdiff_t, const store::StageDecided*> find_baseline(const Context& context,
                                                                    const Stages& earlier) {
  const auto& stages = context.sweep.stages;
  const auto place = std::ranges::find_if(stages, &spec::Stage::baseline) - stages.begin();
  if (place >= std::ssize(earlier)) return {};
  const auto& decision = earlier[place].decision;
  return {place, decision && !decision->winners.empty() ? &*decision : nullptr};
}

// On the GPU type that the latest stage put first.
std::optional<store::Winner> winner_so_far(const Context& context, const Stages& earlier) {
  const spec::Stage& confirm = context.sweep.stages.back();
  std::vector<store::Winner> winners;
  for (std::size_t i = earlier.size(); i-- > 0;) {
    const spec::Stage& stage = context.sweep.stages[i];
    const auto& decision = earlier[i].decision;
    if (!stage.hands_on() || stage.mode != confirm.mode || stage.objective != confirm.objective ||
        !decision || decision->winners.empty())
      continue;
    if (const auto* winner =
            winner_on(earlier[i], winners.empty() ? decision->winners[0].gpu : winners[0].gpu))
      winners.push_back(*winner);
  }
  if (winners.empty()) return std::nullopt;
  keep_contenders(winners, confirm);
  return winners.front();
}

// With null for what it no longer sets.
Settings difference(const TrialConfig& start, const Json& used, const TrialConfig& winner) {
  const Settings planned = winner.all_settings();
  Settings changes = changes_from(start.all_settings(used), planned);
  changes.erase(kTime);
  const Settings before = start.params_and_env();
  for (const auto& [name, value] : before.items()) {
    if (!planned.contains(name)) changes[name] = nullptr;
  }
  if (start.gpu != winner.gpu) changes.erase(kGpusPerNode);
  return changes;
}

}  // namespace

std::optional<TrialConfig> starting_point(const Context& context, const Stages& earlier,
                                          const std::string& preferred_gpu) {
  const auto [place, baseline] = find_baseline(context, earlier);
  if (baseline == nullptr) return std::nullopt;
  // Another type stood in for the user's own, which has come since.
  for (const auto& gpu : baseline->late) {
    if (std::ranges::any_of(earlier, [&](const auto& stage) { return winner_on(stage, gpu) != nullptr; }))
      return first_trial_on(context, {earlier.begin(), earlier.begin() + place}, gpu);
  }
  const store::Winner* preferred = winner_on(earlier[place], preferred_gpu);
  return preferred != nullptr ? *preferred : baseline->winners[0];
}

Settings current_settings(const Context& context, const Stages& earlier, const std::string& gpu) {
  if (context.sweep.stages[earlier.size()].confirms) return Settings::object();
  Settings settings = spec::starting_settings(context.cluster(), gpu);
  if (const auto* baseline = find_baseline(context, earlier).second) {
    const store::Winner& start = baseline->winners[0];
    if (start.used.is_object()) settings.update(start.used);
    settings.update(start.params_and_env());
  }
  settings.update(inherited_settings(context, earlier, gpu));
  return settings;
}

std::vector<store::TrialPlanned> trials_to_confirm(const Context& context, const Stages& earlier) {
  const auto winner = winner_so_far(context, earlier);
  const auto start = winner ? starting_point(context, earlier, winner->gpu) : std::nullopt;
  if (!winner || !start) return {};
  const auto [place, baseline] = find_baseline(context, earlier);
  std::vector<store::TrialPlanned> trials;
  const auto add = [&](const TrialConfig& config, const Settings& changes) {
    store::TrialPlanned& trial = trials.emplace_back(store::TrialPlanned{config});
    trial.swept = changes;
    trial.stage = static_cast<int>(context.sweep.stages.size()) - 1;
    trial.configuration = std::ssize(trials) - 1;
    trial.timeout =
        trial_timeout(context.sweep.stages.back(), spec::starting_settings(context.cluster(), config.gpu));
  };
  add(*start, Settings::object());
  const Settings changes = difference(*start, baseline->winners[0].used, *winner);
  if (!changes.empty() || winner->gpu != start->gpu) add(*winner, changes);
  return trials;
}

void keep_contenders(std::vector<store::Winner>& candidates, const spec::Stage& stage) {
  const auto score = [&](const store::Winner& one) { return stage.objective.score(one.figure); };
  const auto cost = [](const store::Winner& one) { return cost_of(one, one.used); };
  const double best = score(std::ranges::max(candidates, {}, score));
  std::erase_if(candidates, [&](const store::Winner& one) {
    return !is_within_tolerance(score(one), best, stage.tolerance);
  });
  const Cost least = cost(std::ranges::min(candidates, {}, cost));
  std::erase_if(candidates, [&](const store::Winner& one) { return cost(one) != least; });
}

}  // namespace trawl::plan
