// Merging sweeps into a store. An imported sweep is a folder like any other, so the database is built from it
// in the same way; but it has no programs, leases or requests, and its clusters have all ended.
#pragma once

#include "orchestrator/importing/source.h"
#include "orchestrator/store/store.h"

namespace trawl::importing {

// Changes nothing unless all of them can be merged. `origin` is what they are marked with. Returns
// `[{id, name, outcome, trials, new_results}]` (docs/history.md).
Json merge_sweeps(const store::Store& store, std::vector<FoundSweep> sweeps, const std::string& origin);

}  // namespace trawl::importing
