// A site file for a Slurm cluster.
#pragma once

#include <string>

namespace trawl::scheduler {

// From `sinfo --noheader --Node --format=%P|%a|%l|%c|%m|%G`.
std::string describe_slurm_site(const std::string& nodes);

}  // namespace trawl::scheduler
