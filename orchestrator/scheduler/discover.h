// Writing a site file from what a machine and its scheduler say about themselves.
#pragma once

#include <string>

namespace trawl::scheduler {

// The lines of a site file for this machine, from `scheduler:` on.
std::string discover_site();

// From `sinfo --noheader --Node --format=%P|%a|%l|%c|%m|%G`.
std::string describe_slurm_site(const std::string& nodes);
// From `pbsnodes -a -F json` and `qstat -Q -f -F json`.
std::string describe_pbs_site(const std::string& nodes, const std::string& queues,
                              const std::string& default_queue);

}  // namespace trawl::scheduler
