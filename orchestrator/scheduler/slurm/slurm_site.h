// A site file for a Slurm cluster.
#pragma once

#include <string>

namespace trawl::scheduler {

// From `sinfo --noheader --Node --format=%P|%a|%l|%c|%m|%G`.
std::string describe_slurm_site(const std::string& nodes);

// The site file's `cost`, from `scontrol --oneliner show partition` and `scontrol show config`. Empty if no
// partition has billing weights for GPUs.
std::string describe_slurm_prices(const std::string& partitions, const std::string& configuration);

}  // namespace trawl::scheduler
