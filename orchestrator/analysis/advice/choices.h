// What the user can choose between, in the order in which they would finish the real job.
#pragma once

#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

// What the request is chosen for.
enum class Goal { kSoonest, kCheapest };

struct Choices {
  // The best configuration of each cluster and GPU type.
  std::vector<const Measured*> best;
  // Those, and the same on other counts of GPUs and nodes; the one that finishes the work soonest is first,
  // or the user's own type if that is as soon.
  std::vector<const Measured*> ranked;
  RealWork work;

  // Of those that are charged in the same unit as the soonest. Null if none is charged.
  const Measured* cheapest = nullptr;
  Goal goal = Goal::kSoonest;

  const Measured* soonest() const { return ranked.empty() ? nullptr : ranked[0]; }
  const Measured* chosen() const {
    return goal == Goal::kCheapest && cheapest != nullptr ? cheapest : soonest();
  }
};

// By more than the noise in their rates could explain.
bool is_clearly_sooner(const SweepResults& results, const Measured& one, const Measured& other,
                       double samples);

Choices rank_choices(const SweepResults& results, Goal goal = Goal::kSoonest);

}  // namespace trawl::analysis
