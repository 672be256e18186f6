// From steps to a rate with a 95% interval. docs/internals/measuring.md gives the method.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/json.h"

namespace trawl {

inline constexpr std::int64_t kFewestMeasuredSteps = 3;

// One step, or the sum of several that follow each other.
struct Span {
  std::int64_t steps = 0;
  double samples = 0;
  double seconds = 0;
  std::map<std::string, double> phases;

  Span& operator+=(const Span& other);
};

struct RateEstimate {
  Span warmup;
  Span measured;
  // Half the width of the 95% interval, as a share of the rate. Unknown with one measured step.
  std::optional<double> margin;
  // False if the rate was still changing in the second half of the run.
  bool settled = true;
  // True if the run is too short for its slow swings, which makes the interval too narrow.
  bool correlated = false;
  // The rate rose or fell steadily while it was measured.
  bool drifting = false;
  // Much of the time went on a few steps that were far slower than the rest.
  bool bursty = false;

  // What the start of a new epoch costs, and its share of an epoch's time.
  std::optional<double> turn_seconds;
  double turn_share = 0;
  // No epoch ended, so the cost is that of waiting for the first batch.
  bool turn_inferred = false;

  double steady_rate() const { return measured.samples / measured.seconds; }
  double rate() const { return steady_rate() * (1 - turn_share); }
};

// The steps of one trial, in bounded memory.
class StepSeries {
 public:
  void add(const Span& step);

  std::int64_t steps() const { return first_.steps + rest_.steps; }
  const Span& first() const { return first_; }
  // Everything but the first step, which holds start-up and is never measured.
  const Span& after_first() const { return rest_; }
  // Nothing until there is a step beyond the first. Warm-up takes at least `drain` more, if there are enough.
  std::optional<RateEstimate> estimate(std::int64_t drain = 0) const;

 private:
  Span first_;
  Span rest_;
  std::vector<Span> blocks_;
  std::int64_t steps_per_block_ = 1;
};

// Half the width of the 95% interval for the mean of independent values. Unknown for fewer than two.
std::optional<double> mean_margin(const std::vector<double>& values);

}  // namespace trawl
