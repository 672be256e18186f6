// Packing trials into jobs: queue once, measure many.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

// The kind of failure of trials whose shared allocation was refused. They then get one of exactly their own
// size.
inline constexpr const char* kRefusedTogether = "refused_together";

// The kind of failure of trials whose job was withdrawn for one that runs idle. They are not spread over new
// jobs.
inline constexpr const char* kHandedBack = "handed_back";

// Gives unassigned trials to jobs: one that is running idle and is large enough, or else new ones, within the
// budget.
store::Records assign_trials(const Context& context, const store::Snapshot& snapshot);

// Whether a job that is running idle could do the work of one that is still waiting.
bool can_stand_in(const Context& context, const store::OpenJob& idle, const store::OpenJob& waiting);

}  // namespace trawl::plan
