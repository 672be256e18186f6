// From a checked sweep to one that is stored and running.
#pragma once

#include "orchestrator/store/store.h"

namespace trawl::control {

// Freezes the sweep in the store, and in that of each cluster behind SSH. Only when all of them have accepted
// it does it submit the first jobs, and leave the sweep running. From then on, interruptions are deferred.
store::SweepFolder submit_sweep(const store::Store& store, spec::Sweep sweep);

// A sweep as one cluster behind SSH is to see it.
spec::Sweep part_for(const spec::Sweep& sweep, const spec::Cluster& cluster);
// On that cluster: checks it against the files there and freezes it. `code` is what was copied, if anything.
void adopt_sweep(const store::Store& store, spec::Sweep sweep, const fs::path& code);

}  // namespace trawl::control
