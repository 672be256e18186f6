#include "common/measure/stop_rule.h"

#include <cmath>

namespace trawl {
namespace {

// A short run looks tight by luck too often; it may end only if it is far tighter than was asked.
constexpr std::int64_t kTrustedSteps = 200;
constexpr std::int64_t kFewestStepsIfVeryTight = 50;
constexpr double kVeryTight = 0.25;
constexpr std::int64_t kFewestStepsToLose = 5;
constexpr double kShareOfMinTimeToLose = 0.25;

}  // namespace

bool StopRule::is_tight(const StepLog& log, const RateEstimate& estimate) const {
  const Span& measured = estimate.measured;
  if (measured.seconds < rule_.min_time || measured.steps < log.drain()) return false;
  if (measured.steps >= kFewestStepsIfVeryTight && estimate.margin < rule_.within * kVeryTight) return true;
  return measured.steps >= kTrustedSteps && !estimate.correlated && estimate.margin < rule_.within;
}

bool StopRule::has_lost(const RateEstimate& estimate) const {
  if (!race_ || estimate.measured.seconds < kShareOfMinTimeToLose * rule_.min_time) return false;
  const double margin = std::max(estimate.margin.value_or(HUGE_VAL),
                                 race_->spread / std::sqrt(static_cast<double>(estimate.measured.steps)));
  // The margin is one of time per sample, which matters when it is wide.
  return estimate.rate() < race_->leader && estimate.rate() < race_->bar * (1 - margin);
}

Stop StopRule::judge(const StepLog& log) {
  const Span& seen = log.after_first();
  if (seen.steps < kFewestMeasuredSteps) return Stop::kNotYet;
  if (seen.seconds >= rule_.max_time) return Stop::kEnough;
  const bool is_early = race_ ? seen.steps < kFewestStepsToLose
                              : seen.steps < kFewestStepsIfVeryTight || seen.seconds < rule_.min_time;
  if (is_early || seen.steps < next_look_) return Stop::kNotYet;
  // Each look is a chance to stop on a lucky interval, so looks are spaced out.
  next_look_ = seen.steps + seen.steps / 8;
  const auto estimate = log.estimate();
  if (!estimate || !estimate->margin || !estimate->settled) return Stop::kNotYet;
  if (is_tight(log, *estimate)) return Stop::kEnough;
  return has_lost(*estimate) ? Stop::kLost : Stop::kNotYet;
}

}  // namespace trawl
