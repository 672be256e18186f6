// The controller's decisions: what to record next, and which jobs to submit or cancel.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

// The next step for one cluster, as records; none when there is only waiting to do. The caller records them
// and asks again. Any leading part of them is safe to record alone, so the caller may die at any point.
store::Records decide(const Context& context, const store::Snapshot& snapshot);

// For the first request for a retry that the snapshot has not seen.
Json accept_retry(const Context& context, const store::Snapshot& snapshot,
                  const std::vector<store::FailedTrial>& failures);

// Whether the scheduler should be told to end the job.
bool should_cancel(const store::Snapshot& snapshot, const store::OpenJob& job);

// Whether the caps of the sweep, the site and the partition leave room to submit it.
bool has_room_for(const Context& context, const store::Snapshot& snapshot, const store::OpenJob& job);

}  // namespace trawl::plan
