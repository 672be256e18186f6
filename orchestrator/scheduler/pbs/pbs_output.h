// Reading what PBS's commands print.
#pragma once

#include "orchestrator/scheduler/past_jobs.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

// The attributes of a job, node or queue. A nested one is "resources_available.ngpus".
using PbsAttributes = std::map<std::string, std::string>;

// From `-F json`, by id or name. That output is often not valid JSON, so a value that is not costs only
// itself.
std::map<std::string, PbsAttributes> read_pbs_listing(const std::string& output);

Submission read_qsub(const CommandResult& result);
// From `qstat -f -F json` under TZ=UTC.
std::vector<JobStatus> read_qstat(const std::string& output);
// By the comment of a queued job.
bool is_own_pbs_limit(const std::string& comment);
store::Waits read_pbs_history(const std::string& output, const spec::Site& site, Period period);

// PBS also counts launches that never reached the job script, and tells a job nothing of its count. So an
// attempt is numbered as the runner does it: by how many times the runner started before.
void number_pbs_attempt(store::AttemptObserved& attempt, const std::vector<double>& runner_starts);

// qstat may shorten an id: "731.head" and "731.head.hpc.e*" are both "731.head.hpc.example.org".
bool is_same_pbs_job(const std::string& one, const std::string& other);

}  // namespace trawl::scheduler
