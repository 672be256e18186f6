// Finding trawl-worker, and building it for a cluster.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/store.h"

namespace trawl::control {

// Builds trawl-worker in the store, from sources compiled into trawl, against the PyTorch that the site's
// set-up lines provide. Returns its path. Throws Failure with the end of the build's output.
fs::path build_worker(const store::Store& store, const spec::Site& site);

// The site's own, else the one that was built in the store, else the one beside this program. Throws Failure.
fs::path find_worker(const spec::Site& site, const store::Store& store);

// Throws BadInput if the sweep would queue for GPUs that its worker cannot use.
void check_worker_suits_gpus(const spec::Sweep& sweep, const store::Store& store);

}  // namespace trawl::control
