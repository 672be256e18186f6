// A job whose state trawl does not know may be waiting, running or over. It is never waited for without end.
#pragma once

#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {

// Puts such a state in the reason of each of the job's copies, or ends the copy's status. Those that it ended
// are returned, to be cancelled.
std::vector<scheduler::JobStatus> settle_unknown_states(const spec::Site& site, const scheduler::Job& job,
                                                        double now,
                                                        std::vector<scheduler::JobStatus>& copies);

}  // namespace trawl::control
