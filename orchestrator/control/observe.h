// From the scheduler's answer to records. Pure.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {

struct Observation {
  store::Records records;
  std::vector<scheduler::JobStatus> to_cancel;
};

// `log_tail` is the last line that the job script printed.
Observation observe_job(const plan::Context& context, const store::Snapshot& snapshot,
                        const store::OpenJob& job, const std::vector<scheduler::JobStatus>& statuses,
                        const std::function<std::string()>& log_tail);

}  // namespace trawl::control
