// From what happened in a trial to its recorded result.
#pragma once

#include "common/records/job_folder.h"
#include "common/records/runner_records.h"
#include "worker/runner/trial/events.h"

namespace trawl::runner {

struct Ending {
  // Why the runner asked the workload to stop, if it did.
  Stop stop = Stop::kNotYet;
  // Set if the runner killed it, or could not start it.
  std::optional<TrialError> error;
  ExitStatus status;
  // Whose exit that is, if there are several.
  std::string rank;
  bool was_lost = false;
  bool kernel_ran_out_of_memory = false;
  std::string end_of_log;
  bool had_gpu = true;
  // On the steady clock.
  double started = 0;
};

// Whether the trial has no result without a rate. One that only prints need have none, if another figure
// counts.
bool needs_rate(const WorkItem& work);
TrialEnded judge(const WorkItem& work, const Reported& reported, const Ending& ending);
// When warm-up ended, on the steady clock.
double measuring_began(const Reported& reported, const TrialEnded& result);
// Adds a summary of telemetry, and the figures that follow from it.
void add_usage(TrialEnded& result, Measurements usage, int gpus = 1);

}  // namespace trawl::runner
