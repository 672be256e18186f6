// For sites that kill processes on login nodes: a small job makes the sweep's next pass, and queues the one
// after.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::control {

// Leaves such a job waiting, and a much later one as a safety net, if the cluster is unfinished, and none if
// it is finished. Throws Failure.
void arrange_follow_up(const store::SweepFolder& folder, const spec::Sweep& sweep,
                       const spec::Cluster& cluster, const store::Database& database);

}  // namespace trawl::control
