// How much a configuration's rate changed between two sweeps, and how sure that is.
// docs/internals/advice-method.md gives the method.
#pragma once

#include "common/json.h"
#include "orchestrator/plan/repeats.h"

namespace trawl::analysis {

// As shares of the earlier rate: -0.1 is a tenth slower.
struct RateChange {
  double change = 0;
  // Unknown if either side is one run with no interval.
  std::optional<Interval> interval;
};

// Two configurations with full results.
struct RatePair {
  const plan::Configuration& before;
  const plan::Configuration& after;
  // How far two sweeps may differ for reasons that neither can see from within.
  double noise;
};

// One for each pair. The intervals all hold, together, at 95%.
std::vector<RateChange> rate_changes(const std::vector<RatePair>& pairs);

}  // namespace trawl::analysis
