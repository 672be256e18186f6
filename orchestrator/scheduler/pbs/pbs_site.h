// A site file for a PBS cluster.
#pragma once

#include <string>

namespace trawl::scheduler {

// From `pbsnodes -a -F json` and `qstat -Q -f -F json`.
std::string describe_pbs_site(const std::string& nodes, const std::string& queues,
                              const std::string& default_queue);

}  // namespace trawl::scheduler
