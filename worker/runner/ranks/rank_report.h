// What a result says of each rank: its pace, its GPU and its communication, and the flags that follow.
#pragma once

#include "common/records/runner_records.h"
#include "worker/runner/process/trial_processes.h"
#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

void add_rank_report(TrialEnded& result, const TrialSetting& setting, const TrialProcesses& processes,
                     const JobEvents& events, const Reported& job, const std::vector<Usage>& usages);

}  // namespace trawl::runner
