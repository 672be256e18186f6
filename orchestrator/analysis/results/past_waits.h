// Queue waits, as `waits` lists them.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/waits.h"

namespace trawl::analysis {

// The store's own jobs, and the accounting that was imported.
store::Waits known_waits(const store::Database& database, const fs::path& store);

// A row for each cluster, GPU type, size, class of walltime, partition and source.
std::vector<Json> summarise_waits(const store::Waits& waits);

}  // namespace trawl::analysis
