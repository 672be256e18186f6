// What the commands that take a site, and no sweep, share.
#pragma once

#include "orchestrator/cli/command.h"
#include "orchestrator/spec/sweep.h"

namespace trawl::cli {

// Those named with --cluster, or else the one that this machine belongs to. They have no workload.
std::vector<spec::Cluster> chosen_sites(const Arguments& arguments);

// The values of --cluster, each of which may be a list with commas.
Strings cluster_names(const Arguments& arguments);

}  // namespace trawl::cli
