// Staging and the page cache on every node of a job.
#pragma once

#include "worker/runner/ranks/launchers.h"

namespace trawl::runner {

// Returns each node's folder. Throws Failure, also when `keep_going` says no.
Strings run_on_every_node(RankLayout layout, const std::function<NodeSetup(int node)>& setup, File& log,
                          const std::function<bool()>& keep_going);

// The agent's side. Returns the body of its message "done".
Json set_up_node(const NodeSetup& setup, const File& log, const std::function<bool()>& keep_going);

}  // namespace trawl::runner
