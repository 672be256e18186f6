// When a trial has run long enough. docs/internals/measuring.md gives the rule.
#pragma once

#include "common/measure/step_log.h"

namespace trawl {

struct MeasureRule {
  double within = 0.02;
  double min_time = 2;
  double max_time = 60;

  TRAWL_JSON(MeasureRule, within, min_time, max_time)
};

// A trial has lost when it is behind the leader, and its whole interval is below the bar.
struct Race {
  double leader = 0;
  double bar = 0;
  // The margin that the leader would have had after one step. A short run understates its own.
  double spread = 0;
};

enum class Stop { kNotYet, kEnough, kLost };

class StopRule {
 public:
  explicit StopRule(const MeasureRule& rule, const std::optional<Race>& race = {})
      : rule_(rule), race_(race) {}
  Stop judge(const StepLog& log);

 private:
  bool is_tight(const StepLog& log, const RateEstimate& estimate) const;
  bool has_lost(const RateEstimate& estimate) const;

  MeasureRule rule_;
  std::optional<Race> race_;
  std::int64_t next_look_ = 0;
};

}  // namespace trawl
