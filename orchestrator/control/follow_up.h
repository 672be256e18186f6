// For sites that kill processes on login nodes: a small job makes the sweep's next pass, and queues the one
// after.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::control {

// If no pass could be made, a job that the records show in the queue may have ended long ago.
enum class Records { kCurrent, kStale };

// Leaves such a job waiting, and a much later one as a safety net, if the cluster is unfinished, and none if
// it is finished. Throws Failure, as do the others.
void arrange_follow_up(const store::SweepFolder& folder, const spec::Sweep& sweep,
                       const spec::Cluster& cluster, const store::Database& database, Records records);

// For a controller that will die with the user's job `enclosing`: leaves a job waiting for that one's end,
// from which on jobs make the passes.
void arrange_standby(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                     const std::string& enclosing);
bool has_had_standby(const store::SweepFolder& folder, const spec::Sweep& sweep,
                     const spec::Cluster& cluster);

// Takes all of these jobs out of the queue.
void withdraw_follow_ups(const store::SweepFolder& folder, const spec::Sweep& sweep,
                         const spec::Cluster& cluster);

}  // namespace trawl::control
