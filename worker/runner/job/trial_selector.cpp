#include "worker/runner/job/trial_selector.h"

#include <fmt/format.h>

#include <cmath>

#include "common/records/runner_records.h"
#include "common/trial/flags.h"
#include "common/trial/memory.h"
#include "worker/runner/job/ladder.h"

namespace trawl::runner {
namespace {

// Kept from a search's budget, to look for a leaner configuration that is as good as the best.
constexpr std::size_t kTrialsForEconomy = 3;
constexpr std::size_t kSmallestBudgetToKeepFrom = 20;
// With nothing but failures, it is the program that is broken.
constexpr std::size_t kFailuresToGiveUp = 10;

}  // namespace

TrialOrder with_settings(TrialOrder order, const Settings& swept) {
  order.blank = false;
  order.swept.update(swept);
  const int cpus = order.resources.cpus;
  order.apply(swept);
  order.confined = order.confined || order.resources.cpus < cpus;
  return order;
}

TrialSelector::TrialSelector(const StageRules& rules, const std::string& gpu, std::deque<TrialOrder> open,
                             const std::vector<KnownTrial>& known, bool node_is_fresh)
    : rules_(rules),
      open_(std::move(open)),
      standings_(rules, gpu, known, node_is_fresh),
      search_(rules.space, rules.seed + known.size(), rules.tolerance) {
  // A trial of a search that was cut short keeps its values.
  std::ranges::stable_sort(open_, {}, &TrialOrder::blank);
  for (const KnownTrial& trial : known) remember(trial);
}

void TrialSelector::remember(const KnownTrial& trial) {
  if (trial.result.state == TrialState::kOutOfMemory && !trial.result.has_flag(trial_flag::kNotRun))
    out_of_memory_.push_back(trial);
  const auto point =
      rules_.space.axes.empty() || rules_.ladder ? std::nullopt : rules_.space.find(trial.order.swept);
  if (!point) return;
  const Objective& objective = rules_.objective;
  AdaptiveSearch::Observation observation;
  if (const auto figure = Objective::figure_of(objective.metric, trial.order, trial.result);
      figure && standings_.qualifies(trial) && has_worked(trial.result.state)) {
    observation = {objective.score(*figure),
                   objective.metric == kRateMetric ? trial.result.rate.value_or(Estimate{}).margin() / 2 : 0};
  }
  search_.observe(*point, observation);
}

std::optional<std::string> TrialSelector::reason_to_skip(const TrialOrder& order) const {
  for (const KnownTrial& known : out_of_memory_) {
    const auto& [failed, result] = std::tie(known.order, known.result);
    if (order.resources != failed.resources ||
        !needs_as_much_memory(order, failed, memory_that_ran_out(failed, result.cause.value_or(""))))
      continue;
    for (const auto& [name, value] : failed.params.items()) {
      if (sizes_batch(name) && value != order.params.value(name, Json()))
        return fmt::format("it was not run, since {} ran out of memory", describe_setting(name, value));
    }
  }
  return std::nullopt;
}

bool TrialSelector::is_allowed(const TrialOrder& blank, const Settings& swept) const {
  Settings context = blank.all_settings();
  context["gpu"] = blank.gpu;
  return !rules_.space.excludes(swept, context) && !reason_to_skip(with_settings(blank, swept));
}

std::optional<Point> TrialSelector::choose_point(const TrialOrder& blank) {
  const Space& space = rules_.space;
  const auto is_open = [&](const Point& point) {
    return (space.exclusions.empty() && out_of_memory_.empty()) ||
           is_allowed(blank, space.settings_at(point));
  };
  const auto& known = standings_.trials();
  const auto has_crashed = [](const KnownTrial& trial) { return trial.result.state == TrialState::kFailed; };
  if (known.size() >= kFailuresToGiveUp && std::ranges::all_of(known, has_crashed)) return std::nullopt;
  const KnownTrial* winner = standings_.leaders().winner;
  const bool is_last_chance =
      open_.size() <= kTrialsForEconomy && open_.size() + known.size() >= kSmallestBudgetToKeepFrom;
  const auto leaner = [&]() -> std::optional<Point> {
    const auto place = winner != nullptr ? space.find(winner->order.swept) : std::nullopt;
    for (const std::string& name : Strings{kCpus, kMem, kNumWorkers}) {
      if (auto point = place ? search_.step_down(*place, name) : std::nullopt; point && is_open(*point))
        return point;
    }
    return std::nullopt;
  };
  if (auto point = is_last_chance ? leaner() : std::nullopt) return point;
  auto point = is_searching_ ? search_.propose(is_open) : std::nullopt;
  is_searching_ = point.has_value();
  return point ? point : leaner();
}

std::optional<Run> TrialSelector::next_new_trial() {
  if (open_.empty()) return std::nullopt;
  Run run{.order = open_.front(), .chosen = open_.front().blank};
  if (run.chosen && rules_.ladder) {
    const auto rung =
        next_rung(rules_, standings_, [&](const Settings& swept) { return is_allowed(run.order, swept); });
    if (!rung) return std::nullopt;
    run.order = with_settings(run.order, *rung);
  } else if (run.chosen) {
    const auto point = choose_point(run.order);
    if (!point) return std::nullopt;
    run.order = with_settings(run.order, rules_.space.settings_at(*point));
    run.race = standings_.race_for(run.order);
  }
  open_.pop_front();
  run.skip_reason = reason_to_skip(run.order);
  return run;
}

std::optional<Run> TrialSelector::next_repeat() {
  const KnownTrial* again = standings_.next_to_remeasure();
  return again == nullptr ? std::nullopt : std::optional(Run{again->order, again->result.run + 1});
}

std::optional<Run> TrialSelector::next() {
  // A ladder settles each rung before it builds on it.
  if (auto run = rules_.ladder ? next_repeat() : std::nullopt) return run;
  if (auto run = next_new_trial()) return run;
  // Its blank trials are given up for good, or a fresh figure could start the search again.
  std::ranges::transform(open_, std::back_inserter(unused_), &TrialOrder::id);
  open_.clear();
  return next_repeat();
}

void TrialSelector::learn(const Run& run, TrialResult& result) {
  const KnownTrial& trial = standings_.add(run.order, run.number, result);
  if (run.number == 1 || replaces_first_result(result.state)) remember(trial);
}

}  // namespace trawl::runner
