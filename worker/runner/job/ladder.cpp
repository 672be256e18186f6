#include "worker/runner/job/ladder.h"

#include <algorithm>
#include <set>

namespace trawl::runner {

namespace {

// Shares of a step that are spent waiting for data. Below the first, more workers cannot help.
constexpr double kHardlyWaits = 0.02;
constexpr double kStillWaits = 0.05;

// One worker is often no faster than none, where two are.
constexpr std::ptrdiff_t kMissesBeforeGivingUp = 2;

// Less of these is better.
const Strings kCosts = {kNumWorkers, kCpus, kMem};

std::optional<double> amount_in(const KnownTrial& trial, const std::string& name) {
  const Json value = trial.order.all_settings(trial.result.used).value(name, Json());
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

Settings without(Settings settings, const std::string& name) {
  settings.erase(name);
  return settings;
}

class Ladder {
 public:
  Ladder(const StageRules& rules, const Standings& standings, const KnownTrial& winner,
         const std::function<bool(const Settings&)>& is_allowed)
      : rules_(rules), trials_(standings.trials()), winner_(winner), is_allowed_(is_allowed) {}

  std::optional<Settings> next() const {
    for (const Axis& axis : rules_.space.axes) {
      if (!is_parameter(axis.names[0]) && is_one_of(axis.names[0], kCosts)) continue;
      if (auto rung = axis.names == Strings{kNumWorkers} ? more_workers(axis) : untried(axis)) return rung;
    }
    // What a faster model needs is known only now.
    for (const Axis& axis : rules_.space.axes) {
      if (auto rung = is_one_of(axis.names[0], kCosts) ? less_of(axis) : std::nullopt) return rung;
    }
    return std::nullopt;
  }

 private:
  bool can_set(const std::string& name, const Json& value) const {
    if (!is_parameter(name) || is_one_of(name, rules_.taken)) return true;
    // The facts of the program as it is, since a switch that has been applied counts as on.
    const ProgramFacts& facts = std::ranges::find_if(trials_, [](const KnownTrial& trial) {
                                  return trial.result.state == TrialState::kDone;
                                })->facts;
    const bool is_switch = is_one_of(name, kSwitches) || name == kMicroBatchScale;
    if (facts.is_measured_by_reporter() && (is_switch || is_one_of(name, kLoaderKnobs)))
      return !facts.why_unsupported(name, value);
    return facts.read_params.value_or(true) && (!is_switch || winner_.order.params.contains(name));
  }

  std::optional<Settings> rung_with(const Axis& axis, const Json& row) const {
    Settings swept = winner_.order.swept;
    for (std::size_t column = 0; column < axis.names.size(); ++column) {
      if (!can_set(axis.names[column], row[column])) return std::nullopt;
      swept[axis.names[column]] = row[column];
    }
    const bool is_change = !changes_from(winner_.order.all_settings(winner_.result.used), swept).empty();
    return is_change && is_allowed_(swept) ? std::optional(swept) : std::nullopt;
  }

  std::optional<Settings> untried(const Axis& axis) const {
    for (const Json& row : axis.rows) {
      const auto has_row = [&](const KnownTrial& trial) {
        const Settings settings = trial.order.all_settings(trial.result.used);
        Json values = Json::array();
        for (const auto& name : axis.names) values.push_back(settings.value(name, Json()));
        return values == row;
      };
      if (auto rung = std::ranges::none_of(trials_, has_row) ? rung_with(axis, row) : std::nullopt)
        return rung;
    }
    return std::nullopt;
  }

  std::optional<Settings> more_workers(const Axis& axis) const {
    const auto current = amount_in(winner_, kNumWorkers);
    if (!current) return untried(axis);
    const double step = winner_.result.figure("step_s").value_or(0);
    const auto wait = winner_.result.figure("phase.data_wait");
    if (wait && *wait < kHardlyWaits * step) return std::nullopt;
    const bool still_waits = step > 0 && wait.value_or(0) > kStillWaits * step;
    // A model that has become faster since they were tried may need them after all.
    const Settings others = without(winner_.order.swept, kNumWorkers);
    std::set<double> missed;
    for (const KnownTrial& trial : trials_) {
      const auto workers = amount_in(trial, kNumWorkers);
      const bool still_holds = !still_waits || without(trial.order.swept, kNumWorkers) == others;
      if (workers > current && still_holds) missed.insert(workers.value_or(0));
    }
    if (std::ssize(missed) >= kMissesBeforeGivingUp) return std::nullopt;
    for (const Json& row : std::set<Json>(axis.rows.begin(), axis.rows.end())) {
      if (!row[0].is_number() || row[0] <= *current || missed.contains(row[0])) continue;
      if (auto rung = rung_with(axis, row)) return rung;
    }
    return std::nullopt;
  }

  // It stops at the first that is slower.
  std::optional<Settings> less_of(const Axis& axis) const {
    const auto current = amount_in(winner_, axis.names[0]);
    const auto has_less = [&](const KnownTrial& trial) {
      const auto amount = amount_in(trial, axis.names[0]);
      return amount && amount < current;
    };
    if (!current || std::ranges::any_of(trials_, has_less)) return std::nullopt;
    for (const Json& row : std::set<Json, std::greater<>>(axis.rows.begin(), axis.rows.end())) {
      if (!row[0].is_number() || row[0] >= *current) continue;
      if (auto rung = rung_with(axis, row)) return rung;
    }
    return std::nullopt;
  }

  const StageRules& rules_;
  const std::deque<KnownTrial>& trials_;
  const KnownTrial& winner_;
  const std::function<bool(const Settings&)>& is_allowed_;
};

}  // namespace

std::optional<Settings> next_rung(const StageRules& rules, const Standings& standings,
                                  const std::function<bool(const Settings&)>& is_allowed) {
  if (standings.trials().empty()) return std::optional<Settings>(std::in_place, Settings::object());
  const KnownTrial* winner = standings.leaders().winner;
  return winner == nullptr ? std::nullopt : Ladder(rules, standings, *winner, is_allowed).next();
}

}  // namespace trawl::runner
