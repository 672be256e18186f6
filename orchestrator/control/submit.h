#pragma once

#include "orchestrator/store/store.h"

namespace trawl::control {

// Where `trawl build-worker` leaves it.
fs::path built_worker(const store::Store& store);
// The site's own, else the one that was built in the store, else the one beside this program. Throws Failure.
fs::path find_worker(const spec::Site& site, const store::Store& store);

// Freezes the sweep in the store, and in that of each cluster behind SSH. Only when all of them have accepted
// it does it submit the first jobs, and leave the sweep running.
store::SweepFolder submit_sweep(const store::Store& store, spec::Sweep sweep);

// A sweep as one cluster behind SSH is to see it.
spec::Sweep part_for(const spec::Sweep& sweep, const spec::Cluster& cluster);
// On that cluster: checks it against the files there and freezes it. `code` is what was copied, if anything.
void adopt_sweep(const store::Store& store, spec::Sweep sweep, const fs::path& code);

}  // namespace trawl::control
