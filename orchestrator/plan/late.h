// Going on without a GPU type that is slow to come. docs/guides/unattended.md gives the rules.
#pragma once

#include "common/text/units.h"
#include "orchestrator/plan/context.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

// How long a job stays in the queue for a stage that has gone on without it.
inline constexpr double kLateJobKept = kDay;

// Whether the first undecided stage is over, or is to go on without the GPU types that it awaits.
bool is_ready_to_decide(const Context& context, const store::Snapshot& snapshot);

// If the standard protocol's baseline is waiting for its GPU type while a job on another has nothing to do,
// these add a trial there.
store::Records start_on_idle_job(const Context& context, const store::Snapshot& snapshot);

// Gives up the trials that the user has cancelled, that have waited too long, or that no stage will need.
store::Records give_up_trials(const Context& context, const store::Snapshot& snapshot, bool is_dead_end);

}  // namespace trawl::plan
