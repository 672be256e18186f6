// Jobs as detached processes on this machine.
#pragma once

#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

std::unique_ptr<Scheduler> make_local(const spec::Site& site, const Environment& environment);

}  // namespace trawl::scheduler
