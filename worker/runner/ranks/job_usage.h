// What all ranks used, as one trial's telemetry.
#pragma once

#include "common/records/job_folder.h"
#include "worker/runner/process/trial_processes.h"

namespace trawl::runner {

// Amounts are added up. What is compared with a rank's resources stays per rank: a mean, or the highest peak.
Usage combine_usage(const std::vector<Usage>& ranks);
// The same for a program that launched its own ranks, of which only those of the first node are seen.
void share_among_own_ranks(Usage& usage, const TrialOrder& trial);

}  // namespace trawl::runner
