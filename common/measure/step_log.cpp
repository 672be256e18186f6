#include "common/measure/step_log.h"

#include <cmath>
#include <numeric>

namespace trawl {
namespace {

// A workload that never ends a cycle is still measured.
constexpr std::int64_t kLongestCycle = 1024;
constexpr std::size_t kMostTurnsKept = 1000;
// Of the cost of a turn that was seen once, or only inferred.
constexpr double kDoubtAboutOneTurn = 0.5;

double data_wait_in(const Span& span) {
  const auto wait = span.phases.find("data_wait");
  return wait == span.phases.end() ? 0 : wait->second / static_cast<double>(span.steps);
}

}  // namespace

void StepLog::add(const Step& step) {
  ++reported_steps_;
  cycle_ += step.span;
  cycle_turns_ = cycle_turns_ || (epoch_ && step.epoch && *epoch_ != *step.epoch);
  if (step.epoch) epoch_ = step.epoch;
  if (step.ends_cycle || cycle_.steps >= kLongestCycle) add_cycle();
}

void StepLog::add_cycle() {
  cycle_.steps = 1;
  if (cycle_turns_ && all_.steps() > 0) {
    samples_in_whole_epochs_ = first().samples + after_first().samples;
    ++turn_count_;
    if (latest_turns_.size() == kMostTurnsKept) latest_turns_.pop_front();
    latest_turns_.push_back({steady_.steps(), cycle_.samples, cycle_.seconds});
  } else {
    steady_.add(cycle_);
  }
  all_.add(cycle_);
  cycle_ = {};
  cycle_turns_ = false;
}

double StepLog::steps_per_cycle() const {
  return all_.steps() == 0
             ? 1
             : static_cast<double>(reported_steps_ - cycle_.steps) / static_cast<double>(all_.steps());
}

std::int64_t StepLog::drain() const { return std::llround(std::ceil(prefetch_ / steps_per_cycle())); }

std::optional<double> StepLog::epoch_length() const {
  if (epoch_samples_ > 0 || turn_count_ == 0) return epoch_samples_;
  return samples_in_whole_epochs_ / static_cast<double>(turn_count_);
}

void StepLog::weigh_turns(RateEstimate& estimate, double epoch_samples) const {
  std::vector<double> costs;
  for (const Turn& turn : latest_turns_) {
    // The first validation and the first save warm up too.
    const bool is_warm = turn.position >= estimate.warmup.steps && &turn != &latest_turns_.front();
    if (is_warm || (costs.empty() && &turn == &latest_turns_.back()))
      costs.push_back(turn.seconds - turn.samples / estimate.steady_rate());
  }
  if (costs.empty()) {
    // A new epoch starts the loader again, as the first step did.
    const double first_wait = data_wait_in(first()) - data_wait_in(estimate.measured);
    if (first_wait <= 0) return;
    costs.push_back(first_wait);
    estimate.turn_inferred = true;
  }
  const double turn = std::reduce(costs.begin(), costs.end()) / static_cast<double>(costs.size());
  const double steady = epoch_samples / estimate.steady_rate();
  if (steady + turn <= 0) return;
  estimate.turn_seconds = turn;
  estimate.turn_share = turn / (steady + turn);
  if (!estimate.margin) return;
  const double turn_margin = mean_margin(costs).value_or(kDoubtAboutOneTurn * std::abs(turn));
  estimate.margin = std::hypot(*estimate.margin * steady, turn_margin) / (steady + turn);
}

std::optional<RateEstimate> StepLog::estimate() const {
  // With epochs of a step or two there is nothing between the turns to tell them from.
  const bool turns_stand_out = steady_.after_first().steps > turn_count_;
  auto estimate = (turns_stand_out ? steady_ : all_).estimate(drain());
  if (const auto length = epoch_length(); estimate && length && *length > 0 && turns_stand_out)
    weigh_turns(*estimate, *length);
  return estimate;
}

}  // namespace trawl
