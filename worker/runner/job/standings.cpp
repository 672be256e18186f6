#include "worker/runner/job/standings.h"

#include <algorithm>
#include <cmath>

#include "common/records/runner_records.h"
#include "common/trial/flags.h"

namespace trawl::runner {

namespace {

// In a small grid, every trial that a slowed run could have put this far behind is run again.
constexpr double kWorstSlowdown = 0.4;

// Two are too close to call within so many standard errors.
constexpr double kErrorsToCall = 2;

// For each unit of `remeasure`.
constexpr int kRunsOfARival = 2;
constexpr int kRunsToBreakTies = 4;

// Runs that fail to count, by being cold or slowed, are made up for this often.
constexpr int kSpareRuns = 2;
double rate_of(const KnownTrial& trial) { return value_of(trial.result.rate).value_or(0); }

bool is_colder(const TrialResult& one, const TrialResult& other) {
  return one.cache && one.cache != CacheState::kWarm && other.cache == CacheState::kWarm;
}

}  // namespace

Standings::Standings(const StageRules& rules, const std::string& gpu, const std::vector<KnownTrial>& known,
                     bool node_is_fresh)
    : rules_(rules),
      start_(rules.starts.contains(gpu) ? rules.starts.at(gpu) : StartingPoint{}),
      trials_(known.begin(), known.end()),
      node_is_fresh_(node_is_fresh) {
  for (const KnownTrial& trial : known) {
    const TrialResult& result = trial.result;
    const bool counts = result.rate && result.state == TrialState::kDone;
    histories_.push_back(
        {counts ? RunSeries(*result.rate, RunSummary::in(result.measurements)) : RunSeries()});
  }
}

Ranking Standings::ranking() const {
  Ranking rule = rules_;
  for (const History& history : histories_) {
    if (history.last_run > 0) rule.noise.add(history.series.summary());
  }
  return rule;
}

const KnownTrial& Standings::add(const TrialOrder& order, int run, TrialResult& result) {
  result.run = run;
  if (run == 1) {
    trials_.push_back({order, {}, ProgramFacts::in(result.provenance)});
    const bool is_first = result.rate && std::ranges::none_of(histories_, &History::was_first_on_node);
    histories_.push_back({.was_first_on_node = is_first && (node_is_fresh_ || !result.cache)});
  }
  const auto trial =
      run == 1 ? std::prev(trials_.end())
               : std::ranges::find(trials_, order.id, [](const KnownTrial& one) { return one.order.id; });
  History& history = histories_[trial - trials_.begin()];
  const RunNoise noise = ranking().noise;
  history.last_run = ++runs_;
  trial->result.run = run;
  if (run > 1 && !replaces_first_result(result.state)) {
    history.has_failed_again = true;
    return *trial;
  }
  if (result.rate && result.state == TrialState::kDone) {
    const bool was_cold = is_colder(trial->result, result);
    history.series.add(*result.rate, history.was_first_on_node && run == 1, was_cold, noise);
    if (run > 1) {
      result.rate = history.series.mean();
      history.series.summary().write_to(result.measurements);
      result.measurements["first_samples_per_s"] =
          trial->result.figure("first_samples_per_s").value_or(rate_of(*trial));
      if (history.series.summary().slowed > 0) result.flags.emplace_back(trial_flag::kRunsDiffer);
    }
  }
  trial->result = result;
  trial->result.provenance = nullptr;
  return *trial;
}

Entrant Standings::entrant_of(const Ranking& rule, const TrialOrder& order, const TrialResult& result) const {
  return rule.entrant(order, result, Objective::figure_of(rule.objective.metric, order, result).value_or(0),
                      result.run_count(), start_.settings);
}

Standings::Field Standings::field(const Ranking& rule) const {
  Field field;
  for (std::size_t place = 0; place < trials_.size(); ++place) {
    const KnownTrial& trial = trials_[place];
    if (trial.result.state != TrialState::kDone || !qualifies(trial)) continue;
    field.places.push_back(place);
    field.entrants.push_back(entrant_of(rule, trial.order, trial.result));
  }
  return field;
}

Standings::Leaders Standings::leaders() const {
  const Ranking rule = ranking();
  const auto [places, entrants] = field(rule);
  if (places.empty()) return {};
  return {&trials_[places[std::ranges::max_element(entrants, {}, &Entrant::score) - entrants.begin()]],
          &trials_[places[rule.winner(entrants)]]};
}

std::optional<Race> Standings::race_for(const TrialOrder& order) const {
  const auto [best, winner] = leaders();
  if (best == nullptr || !best->result.rate || !rules_.objective.seeks_speed()) return std::nullopt;
  // A leaner one wins by coming close. Any other is of use only if it is clearly better.
  const double needed = cost_of(order) < cost_of(winner->order) ? -rules_.tolerance : rules_.tolerance;
  // One run may be this far off by chance, however long it lasts.
  const double chance = kErrorsToCall * ranking().noise.standard_error(1);
  return Race{rate_of(*best), rate_of(*best) * (1 + needed - chance),
              best->result.rate->margin() * std::sqrt(best->result.figure("measured_steps").value_or(0))};
}

bool Standings::may_run_again(std::size_t place) const {
  const KnownTrial& trial = trials_[place];
  const int most = rules_.confirms ? start_.least_runs + kSpareRuns
                   : rules_.ladder ? 1 + rules_.remeasure
                                   : start_.least_runs + kRunsOfARival * rules_.remeasure;
  return !trial.is_reused && !histories_[place].has_failed_again && trial.result.run < most;
}

// They may have met colder caches than those after them.
std::vector<std::size_t> Standings::held_back_by_order(std::size_t best) const {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < trials_.size(); ++place) {
    const TrialResult& result = trials_[place].result;
    if (histories_[place].last_run == 0 || !result.rate || result.run > 1) continue;
    if (histories_[place].was_first_on_node || is_colder(result, trials_[best].result))
      places.push_back(place);
  }
  return places;
}

std::vector<std::size_t> Standings::short_of_runs(const Field& field, std::size_t best,
                                                  std::size_t winner) const {
  std::vector<std::size_t> near;
  for (std::size_t i = 0; i < field.places.size(); ++i) {
    if (rules_.confirms ||
        is_within_tolerance(field.entrants[i].score, field.entrants[best].score, kWorstSlowdown))
      near.push_back(field.places[i]);
  }
  if (near.size() > kMostRunAgainAnyway || !rules_.space.axes.empty())
    near = {field.places[best], field.places[winner]};
  std::erase_if(near,
                [&](std::size_t place) { return trials_[place].result.run_count() >= start_.least_runs; });
  return near;
}

std::vector<std::size_t> Standings::too_close_to_call(const Ranking& rule, const Field& field,
                                                      std::size_t winner) const {
  std::vector<std::size_t> close;
  const Entrant& leader = field.entrants[winner];
  for (std::size_t i = 0; i < field.places.size(); ++i) {
    const Entrant& rival = field.entrants[i];
    // A mistake of less than half the tolerance is not worth a run.
    if (i != winner &&
        rule.lead(leader, rival) + rule.tolerance / 2 < kErrorsToCall * std::hypot(leader.error, rival.error))
      close.push_back(field.places[i]);
  }
  // The best go first, should the runs not go round.
  std::ranges::stable_sort(close, std::greater(), [&](std::size_t place) { return rate_of(trials_[place]); });
  close.resize(std::min<std::size_t>(close.size(), rules_.remeasure));
  if (!close.empty()) close.push_back(field.places[winner]);
  return close;
}

// The order is A B B A, so that a steady drift favours nobody.
const KnownTrial* Standings::next_in_turn(std::vector<std::size_t> places) const {
  std::erase_if(places, [&](std::size_t place) { return !may_run_again(place); });
  const auto next = std::ranges::min_element(places, {}, [&](std::size_t place) {
    return std::pair(trials_[place].result.run, -histories_[place].last_run);
  });
  return next == places.end() ? nullptr : &trials_[*next];
}

const KnownTrial* Standings::next_to_remeasure() {
  if (rules_.remeasure == 0 || start_.least_runs < 2 || runs_ == 0) return nullptr;
  const Ranking rule = ranking();
  const Field all = field(rule);
  if (all.places.empty()) return nullptr;
  const auto best = static_cast<std::size_t>(std::ranges::max_element(all.entrants, {}, &Entrant::score) -
                                             all.entrants.begin());
  const std::size_t winner = rule.winner(all.entrants);
  std::vector<std::size_t> owed = short_of_runs(all, best, winner);
  std::ranges::copy(held_back_by_order(all.places[best]), std::back_inserter(owed));
  if (const KnownTrial* trial = next_in_turn(owed)) return trial;
  const int allowed = kRunsToBreakTies * rules_.remeasure;
  if (rules_.confirms || runs_to_break_ties_ >= allowed) return nullptr;
  const KnownTrial* trial = next_in_turn(too_close_to_call(rule, all, winner));
  if (trial != nullptr) ++runs_to_break_ties_;
  return trial;
}

}  // namespace trawl::runner
