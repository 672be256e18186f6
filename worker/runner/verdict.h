// From what happened in a trial to its recorded result.
#pragma once

#include "common/job_folder.h"
#include "common/runner_records.h"
#include "worker/runner/events.h"

namespace trawl::runner {

struct Ending {
  // The runner had seen enough and asked the workload to stop.
  bool stopped = false;
  // Set if the runner killed it, or could not start it.
  std::optional<Fault> fault;
  ExitStatus status;
  bool kernel_ran_out_of_memory = false;
  std::string end_of_log;
};

TrialEnded judge(const Batch& batch, const Reported& reported, const Ending& ending);

}  // namespace trawl::runner
