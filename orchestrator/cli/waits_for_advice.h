// The waits that advice on a sweep rests on.
#pragma once

#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/store/waits.h"

namespace trawl::cli {

enum class Asking {
  // As a sweep ends. The answer is not kept, so that the user's own first question meets the queue as it is.
  kInPassing,
  kAsUsual,
  // Whatever the site says. It waits for the answer, may ask for a login, and can throw.
  kInsisting,
};

// Those that the store knows, refreshed if they are stale, and the scheduler's estimates for the sweep's real
// job. It usually takes a few seconds at most for each cluster, and adds to `notes` what stood in the way.
store::Waits waits_for_advice(const StoredSweep& sweep, Asking asking, Strings& notes);

}  // namespace trawl::cli
