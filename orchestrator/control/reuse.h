// Finds what `--reuse` can take from the store's earlier sweeps.
#pragma once

#include "orchestrator/plan/reuse.h"
#include "orchestrator/store/store.h"

namespace trawl::control {

// Changes with the workload, the files that its command names, and the software that a job loads.
std::string fingerprint_of(const spec::Sweep& sweep, const spec::Cluster& cluster);

// By cluster. The sweep's fingerprints must be filled in. Of several results, the latest. The code behind
// them is added to the sweep's snapshot.
std::map<std::string, plan::Reusable> find_reusable(const store::Store& store, const spec::Sweep& sweep);
// As they were frozen with the sweep.
plan::Reusable read_reusable(const store::SweepFolder& folder, const std::string& cluster);

}  // namespace trawl::control
