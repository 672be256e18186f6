// A job whose state trawl does not know may be waiting, running or over. It is never waited for without end.
#pragma once

#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {

// Puts the state in the status's reason, or ends the status. True if it ended it; the job is then to be
// cancelled.
bool settle_unknown_state(const spec::Site& site, const scheduler::Job& job, double now,
                          scheduler::JobStatus& status);

}  // namespace trawl::control
