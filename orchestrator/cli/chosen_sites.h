// The sites that a command is to deal with.
#pragma once

#include "orchestrator/cli/command.h"
#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::cli {

// Those named with --cluster, or else the one that this machine belongs to. They have no workload.
std::vector<spec::Cluster> chosen_sites(const Arguments& arguments);

// The values of --cluster, each of which may be a list with commas.
Strings cluster_names(const Arguments& arguments);

// Those of its sites that have a queue. Throws BadInput for an imported sweep, whose sites are someone
// else's.
std::vector<spec::Site> sites_with_queues(const spec::Sweep& sweep);

}  // namespace trawl::cli
