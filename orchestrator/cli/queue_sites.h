// What 'waits' and 'advise' share when they put a question to a scheduler.
#pragma once

#include "orchestrator/spec/sweep.h"

namespace trawl::cli {

// Those of its sites that have a queue. Throws BadInput for an imported sweep, whose sites are someone
// else's.
std::vector<spec::Site> sites_with_queues(const spec::Sweep& sweep);

}  // namespace trawl::cli
