// Slurm.
#pragma once

#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

std::unique_ptr<Scheduler> make_slurm(const spec::Site& site, const Environment& environment);

}  // namespace trawl::scheduler
