// Packing trials into jobs: queue once, measure many.
#pragma once

#include "orchestrator/plan/context.h"

namespace trawl::plan {

// The seconds to allow for one trial when a job's walltime is chosen.
double trial_allowance(const spec::Stage& stage, double timeout);

// Gives every unassigned trial to a job: one that is running idle and fits, or else a new one.
store::Records assign_trials(const Context& context, const store::Snapshot& snapshot);

}  // namespace trawl::plan
