// The steps that a workload reports, as training is made of them: accumulation cycles and epochs.
#pragma once

#include <deque>

#include "common/measure/rate.h"

namespace trawl {

struct Step {
  Span span;
  std::optional<double> epoch;
  // False while gradients are still being accumulated.
  bool ends_cycle = true;
};

class StepLog {
 public:
  void add(const Step& step);
  // How many batches can be ready before they are asked for.
  void set_prefetch(double batches) { prefetch_ = batches; }
  void set_epoch_samples(double samples) { epoch_samples_ = samples; }

  // As the workload counts them. Everything else here takes a cycle for one step.
  std::int64_t reported_steps() const { return reported_steps_; }
  double steps_per_cycle() const;
  const Span& first() const { return all_.first(); }
  const Span& after_first() const { return all_.after_first(); }
  std::int64_t turns() const { return turn_count_; }
  // The cycles that may only have drained the prefetch queue.
  std::int64_t drain() const;

  // Nothing until there is a cycle beyond the first.
  std::optional<RateEstimate> estimate() const;

 private:
  struct Turn {
    // How many steady cycles came before it.
    std::int64_t position = 0;
    double samples = 0;
    double seconds = 0;
  };

  void add_cycle();
  std::optional<double> epoch_length() const;
  void weigh_turns(RateEstimate& estimate, double epoch_samples) const;

  std::int64_t reported_steps_ = 0;
  Span cycle_;
  bool cycle_turns_ = false;
  std::optional<double> epoch_;
  double prefetch_ = 0;
  std::optional<double> epoch_samples_;
  StepSeries all_;
  // Without the cycles in which an epoch turned.
  StepSeries steady_;
  std::deque<Turn> latest_turns_;
  std::int64_t turn_count_ = 0;
  double samples_in_whole_epochs_ = 0;
};

}  // namespace trawl
