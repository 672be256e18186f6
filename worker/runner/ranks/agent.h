// What a launcher starts for each rank: it runs the rank's process as the runner orders, and reports on it.
#pragma once

namespace trawl::runner {

// Returns the exit status. A rank that fails is reported, and is no failure of its agent.
int run_agent();

}  // namespace trawl::runner
