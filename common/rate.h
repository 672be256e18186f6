// From steps to a rate with a 95% interval, and the rule for when to stop. docs/measuring.md gives the
// method.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/json.h"

namespace trawl {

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

  double rate() const { return measured.samples / measured.seconds; }
};

// The steps of one trial, in bounded memory.
class StepSeries {
 public:
  void add(const Span& step);

  std::int64_t steps() const { return first_.steps + rest_.steps; }
  // Everything but the first step, which holds start-up and is never measured.
  const Span& after_first() const { return rest_; }
  // Nothing until there is a step beyond the first.
  std::optional<RateEstimate> estimate() const;

 private:
  Span first_;
  Span rest_;
  std::vector<Span> blocks_;
  std::int64_t steps_per_block_ = 1;
};

struct MeasureRule {
  double within = 0.02;
  double min_time = 2;
  double max_time = 60;

  TRAWL_JSON(MeasureRule, within, min_time, max_time)
};

class StopRule {
 public:
  explicit StopRule(const MeasureRule& rule) : rule_(rule) {}
  bool seen_enough(const StepSeries& series);

 private:
  MeasureRule rule_;
  std::int64_t next_look_ = 0;
};

// Half the width of the 95% interval for the mean of independent values. Unknown for fewer than two.
std::optional<double> mean_margin(const std::vector<double>& values);

}  // namespace trawl
