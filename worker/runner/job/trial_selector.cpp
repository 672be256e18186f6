#include "worker/runner/job/trial_selector.h"

#include <fmt/format.h>

#include <cmath>

#include "common/records/runner_records.h"
#include "common/trial/flags.h"
#include "common/trial/memory.h"

namespace trawl::runner {
namespace {

// Kept from a search's budget, to look for a leaner configuration that is as good as the best.
constexpr std::size_t kTrialsForEconomy = 3;
constexpr std::size_t kSmallestBudgetToKeepFrom = 20;
// With nothing but failures, it is the program that is broken.
constexpr std::size_t kFailuresToGiveUp = 10;

double rate_of(const KnownTrial& trial) { return value_of(trial.result.rate).value_or(0); }

double margin_of(const TrialResult& result) { return result.rate ? result.rate->margin() : 0; }

Settings unswept_settings(const TrialOrder& order) {
  Settings settings = order.params_and_env();
  settings.update(with_prefix(order.resources, kResourcePrefix));
  settings["gpu"] = order.gpu;
  return settings;
}

}  // namespace

TrialOrder with_settings(TrialOrder order, const Settings& swept) {
  order.blank = false;
  order.swept.update(swept);
  const int cpus = order.resources.cpus;
  order.apply(swept);
  order.confined = order.confined || order.resources.cpus < cpus;
  return order;
}

TrialSelector::TrialSelector(const StageRules& rules, std::deque<TrialOrder> open,
                             const std::vector<KnownTrial>& known, bool node_is_fresh)
    : rules_(rules),
      open_(std::move(open)),
      search_(rules.space, rules.seed + known.size(), rules.tolerance),
      first_own_(known.size()),
      node_is_fresh_(node_is_fresh),
      has_work_(!open_.empty()) {
  // A trial of a search that was cut short keeps its values.
  std::ranges::stable_sort(open_, {}, &TrialOrder::blank);
  for (const KnownTrial& trial : known) remember(known_.emplace_back(trial));
}

void TrialSelector::remember(const KnownTrial& trial) {
  if (trial.result.state == TrialState::kOutOfMemory && !trial.result.has_flag(trial_flag::kNotRun))
    out_of_memory_.push_back(trial);
  const auto point = rules_.space.axes.empty() ? std::nullopt : rules_.space.find(trial.order.swept);
  if (!point) return;
  const Objective& objective = rules_.objective;
  AdaptiveSearch::Observation observation;
  if (const auto figure = Objective::figure_of(objective.metric, trial.order, trial.result);
      figure && qualifies(trial) && has_worked(trial.result.state)) {
    observation = {objective.score(*figure),
                   objective.metric == kRateMetric ? margin_of(trial.result) / 2 : 0};
  }
  search_.observe(*point, observation);
}

TrialSelector::Leaders TrialSelector::leaders() const {
  std::vector<const KnownTrial*> entrants;
  for (const KnownTrial& trial : known_) {
    if (trial.result.state == TrialState::kDone && qualifies(trial)) entrants.push_back(&trial);
  }
  if (entrants.empty()) return {};
  const auto score = [&](const KnownTrial* trial) {
    return rules_.objective.score(
        Objective::figure_of(rules_.objective.metric, trial->order, trial->result).value_or(0));
  };
  const KnownTrial* best = std::ranges::max(entrants, {}, score);
  keep_leanest_of_the_best(entrants, rules_.tolerance, score,
                           [](const KnownTrial* trial) { return cost_of(trial->order); });
  return {best, std::ranges::max(entrants, {}, score)};
}

std::optional<std::string> TrialSelector::reason_to_skip(const TrialOrder& order) const {
  for (const auto& [failed, result] : out_of_memory_) {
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

std::optional<Point> TrialSelector::choose_point(const TrialOrder& blank) {
  const Space& space = rules_.space;
  const Settings context = unswept_settings(blank);
  const auto is_allowed = [&](const Point& point) {
    if (space.exclusions.empty() && out_of_memory_.empty()) return true;
    const Settings swept = space.settings_at(point);
    return !space.excludes(swept, context) && !reason_to_skip(with_settings(blank, swept));
  };
  const auto has_crashed = [](const KnownTrial& trial) { return trial.result.state == TrialState::kFailed; };
  if (known_.size() >= kFailuresToGiveUp && std::ranges::all_of(known_, has_crashed)) return std::nullopt;
  const KnownTrial* winner = leaders().winner;
  const bool is_last_chance =
      open_.size() <= kTrialsForEconomy && open_.size() + known_.size() >= kSmallestBudgetToKeepFrom;
  const auto leaner = [&]() -> std::optional<Point> {
    const auto place = winner != nullptr ? space.find(winner->order.swept) : std::nullopt;
    for (const std::string& name : Strings{kCpus, kMem, kNumWorkers}) {
      if (auto point = place ? search_.step_down(*place, name) : std::nullopt; point && is_allowed(*point))
        return point;
    }
    return std::nullopt;
  };
  if (auto point = is_last_chance ? leaner() : std::nullopt) return point;
  auto point = is_searching_ ? search_.propose(is_allowed) : std::nullopt;
  is_searching_ = point.has_value();
  return point ? point : leaner();
}

std::optional<Race> TrialSelector::race_for(const TrialOrder& order) const {
  const auto [best, winner] = leaders();
  if (best == nullptr || !rules_.objective.seeks_speed()) return std::nullopt;
  // A leaner one wins by coming close. Any other is of use only if it is clearly better.
  const double needed = cost_of(order) < cost_of(winner->order) ? -rules_.tolerance : rules_.tolerance;
  return Race{rate_of(*best), rate_of(*best) * (1 + needed),
              margin_of(best->result) * std::sqrt(best->result.figure("measured_steps").value_or(0))};
}

const KnownTrial* TrialSelector::held_back_by_order(const Leaders& ahead) const {
  for (std::size_t i = first_own_; i < known_.size(); ++i) {
    const TrialResult& result = known_[i].result;
    if (result.run > 1 || !result.rate || &known_[i] == ahead.best) continue;
    const bool was_colder =
        result.cache && result.cache != CacheState::kWarm && ahead.best->result.cache == CacheState::kWarm;
    if (was_colder || i == first_on_node_) return &known_[i];
  }
  return nullptr;
}

const KnownTrial* TrialSelector::next_to_remeasure() {
  const Leaders ahead = rules_.remeasure > 0 && has_work_ ? leaders() : Leaders{};
  if (ahead.best == nullptr) return nullptr;
  if (const KnownTrial* trial = held_back_by_order(ahead)) return trial;

  const KnownTrial* chosen = ahead.winner->result.run == 1 ? ahead.winner
                             : ahead.best->result.run == 1 ? ahead.best
                                                           : nullptr;
  // Measuring a leader again can put another in front, which then needs it too, though not without end.
  if (leaders_remeasured_ >= (chosen != nullptr ? 2 : 1) * rules_.remeasure) return nullptr;
  ++leaders_remeasured_;
  if (chosen != nullptr) return chosen;
  for (const KnownTrial& trial : known_) {
    const bool may_be_better = interval_of(trial.result.rate) &&
                               trial.result.rate->high() > rate_of(*ahead.best) * (1 + rules_.tolerance / 2);
    if (trial.result.run == 1 && may_be_better && qualifies(trial) &&
        (chosen == nullptr || rate_of(trial) > rate_of(*chosen)))
      chosen = &trial;
  }
  return chosen;
}

std::optional<Run> TrialSelector::next() {
  if (!open_.empty()) {
    Run run{open_.front()};
    const auto point = run.order.blank ? choose_point(run.order) : std::nullopt;
    if (point) {
      run.order = with_settings(run.order, rules_.space.settings_at(*point));
      run.chosen = true;
      run.race = race_for(run.order);
    }
    if (!run.order.blank) {
      open_.pop_front();
      run.skip_reason = reason_to_skip(run.order);
      return run;
    }
  }
  const KnownTrial* again = next_to_remeasure();
  // Its blank trials are given up for good, or a fresh figure could start the search again.
  std::ranges::transform(open_, std::back_inserter(unused_), &TrialOrder::id);
  open_.clear();
  return again == nullptr ? std::nullopt : std::optional(Run{again->order, again->result.run + 1});
}

void TrialSelector::learn(const Run& run, TrialResult& result) {
  result.run = run.number;
  if (run.number == 1) {
    if (result.rate && !first_on_node_ && (node_is_fresh_ || !result.cache)) first_on_node_ = known_.size();
    KnownTrial& trial = known_.emplace_back(KnownTrial{run.order, result});
    trial.result.provenance = nullptr;
    remember(trial);
    return;
  }
  const auto trial =
      std::ranges::find(known_, run.order.id, [](const KnownTrial& one) { return one.order.id; });
  trial->result.run = run.number;
  if (!replaces_first_result(result.state)) return;
  if (result.rate) {
    const double change = result.rate->value / rate_of(*trial) - 1;
    result.measurements["first_samples_per_s"] = rate_of(*trial);
    if (std::abs(change) > rules_.tolerance + margin_of(result) + margin_of(trial->result)) {
      result.flags.emplace_back(trial_flag::kRunsDiffer);
      // It did gain by coming later, so the one after it may have been held back too.
      if (change > 0 && first_on_node_ == static_cast<std::size_t>(trial - known_.begin())) ++*first_on_node_;
    }
  }
  trial->result = result;
  remember(*trial);
}

}  // namespace trawl::runner
