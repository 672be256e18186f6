// How much of a trial's CPUs other programs took.
#pragma once

#include "common/trial/trial.h"

namespace trawl::runner {

class CpuContention {
 public:
  // Counts from now.
  CpuContention();
  // Adds `cpu_contention` to the measurements of a trial that has just ended, if it lasted long enough to
  // tell.
  void note(int cpus, Measurements& figures) const;

 private:
  double began_;
  double busy_before_;
};

}  // namespace trawl::runner
