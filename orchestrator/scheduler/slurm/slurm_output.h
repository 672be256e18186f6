// Reading what Slurm's commands print.
#pragma once

#include "orchestrator/scheduler/past_jobs.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

// The name is last because Slurm does not escape the delimiter. Times need SLURM_TIME_FORMAT=%s.
inline constexpr const char* kSqueueFormat =
    "JobID:|,State:|,SubmitTime:|,EligibleTime:|,StartTime:|,EndTime:|,NodeList:|,Partition:|,Reason:|,"
    "RestartCnt:|,Name:";
inline constexpr const char* kSacctFormat =
    "JobIDRaw,State,Submit,Eligible,Start,End,NodeList,Partition,ExitCode,JobName";

// It names no user, account or job. The constraints can hold the delimiter, so the reason is read from the
// end.
inline constexpr const char* kHistoryFormat =
    "JobID,State,Submit,Eligible,Start,End,NodeList,Partition,TimelimitRaw,ReqTRES,Constraints,Reason";

bool is_own_slurm_limit(const std::string& reason);

Submission read_sbatch(const CommandResult& result);
std::vector<JobStatus> read_squeue(const std::string& output);
// From `sacct --allocations --duplicates`, which has a row for each attempt.
std::vector<JobStatus> read_sacct(const std::string& output);
// From `sbatch --test-only`.
std::optional<double> read_start_estimate(const std::string& output);
store::Waits read_slurm_history(const std::string& output, const spec::Site& site, Period period);

// The queue is the authority on the present; accounting adds earlier attempts, and jobs that the queue
// forgot.
void merge_accounting(std::vector<JobStatus>& queue, const std::vector<JobStatus>& accounting);

}  // namespace trawl::scheduler
