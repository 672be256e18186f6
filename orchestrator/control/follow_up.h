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

// For a controller that will die with the user's job `enclosing`: leaves a job waiting for that one's end,
// from which on jobs make the passes. It takes that job back once the sweep has finished. Throws Failure.
void arrange_standby(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                     const store::Database& database, const std::string& enclosing);

}  // namespace trawl::control
