// What the user can choose between, in the order in which they would finish the real job.
#pragma once

#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

struct Choices {
  // The best configuration of each cluster and GPU type.
  std::vector<const Measured*> best;
  // Those, and the same on other counts of GPUs and nodes; the one that finishes the work soonest is first.
  std::vector<const Measured*> ranked;
  RealWork work;

  const Measured* chosen() const { return ranked.empty() ? nullptr : ranked[0]; }
};

Choices rank_choices(const SweepResults& results);

}  // namespace trawl::analysis
