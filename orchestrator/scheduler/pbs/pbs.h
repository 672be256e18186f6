// PBS Professional and OpenPBS.
#pragma once

#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

std::unique_ptr<Scheduler> make_pbs(const spec::Site& site, const Environment& environment);

}  // namespace trawl::scheduler
