// Brings a database level with a sweep's journals. The database itself says how much of each it holds, so any
// process may do this at any time, and an old copy that replaces a newer one is simply caught up again.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::store {

bool is_behind(const Database& database, const SweepFolder& folder);
// True if anything was added.
bool catch_up(Database& database, const SweepFolder& folder);

}  // namespace trawl::store
