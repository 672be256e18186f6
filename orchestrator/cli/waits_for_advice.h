// The waits that advice on a sweep rests on.
#pragma once

#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/store/waits.h"

namespace trawl::cli {

// Those that the store knows, refreshed if they are stale, and the scheduler's estimates for the sweep's real
// job. It takes a few seconds at most for each cluster, and adds to `notes` what stood in the way. With
// `insist` it asks for estimates whatever the site says, waits for them, may ask for a login, and can throw.
store::Waits waits_for_advice(const StoredSweep& sweep, bool insist, Strings& notes);

}  // namespace trawl::cli
