// What becomes of a job's unfinished trials once the scheduler is done with it.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

// Nothing while the job's last results may still show up.
store::Records settle_job(const Context& context, const store::OpenJob& job);

}  // namespace trawl::plan
