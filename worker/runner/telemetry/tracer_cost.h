// What the tracer of a protected trial costs it. That is usually nothing, but a loader that lists a folder
// for each sample, or a static program, stops at the tracer all the time.
#pragma once

#include "worker/runner/telemetry/telemetry.h"

namespace trawl::runner {

class TracerCost {
 public:
  void sample(pid_t tracer);
  // `cores` is how many the whole trial kept busy.
  bool is_material(const Window& measured, double cores) const;

 private:
  // The tracer's CPU seconds, by the time on the steady clock.
  std::map<double, double> samples_;
};

}  // namespace trawl::runner
