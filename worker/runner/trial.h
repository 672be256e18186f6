// Runs one trial in a process group of its own and watches it to its end.
#pragma once

#include <functional>

#include "common/job_folder.h"
#include "common/runner_records.h"

namespace trawl::runner {

struct TrialSetting {
  const Batch& batch;
  const TrialOrder& trial;
  MeasureRule measure;
  std::optional<Race> race;
  const File& log;
  fs::path trial_folder;
  fs::path notes_folder;
  // On this node, for the protocol's files.
  fs::path scratch;
  // On the steady clock. A trial still running then is interrupted.
  double job_deadline = 0;
  // Called about twice a second while the trial runs.
  std::function<void()> tick;
  std::function<void()> on_new_epoch;
  // Empty unless the workload stages its data.
  fs::path data_folder;
};

// Nothing if the job's end interrupted it: such a trial has no result, and runs again. Throws Failure if it
// cannot be set up.
std::optional<TrialEnded> run_trial(const TrialSetting& setting);

}  // namespace trawl::runner
