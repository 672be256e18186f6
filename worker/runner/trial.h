// Runs one trial and watches it to its end.
#pragma once

#include <functional>

#include "common/job_folder.h"
#include "common/runner_records.h"
#include "worker/runner/program.h"

namespace trawl::runner {

struct TrialSetting {
  const Batch& batch;
  const TrialOrder& trial;
  Program program;
  MeasureRule measure;
  std::optional<Race> race;
  File& log;
  fs::path trial_folder;
  fs::path notes_folder;
  // On this node, for the protocol's files.
  fs::path scratch;
  // On the steady clock. A trial still running then is interrupted.
  double job_deadline = 0;
  // Called about twice a second while the trial runs.
  std::function<void()> tick;
  std::function<void()> on_new_epoch;
  // For each node. Empty unless the workload stages its data.
  Strings data_folders;
  // On several nodes: what each is to take out of its page cache at each new epoch, with placeholders.
  Strings evicted;

  std::string data_folder(int node = 0) const {
    return data_folders.empty() ? "" : data_folders[node % data_folders.size()];
  }
};

// Nothing if the job's end interrupted it: such a trial has no result, and runs again. Throws Failure if it
// cannot be set up.
std::optional<TrialEnded> run_trial(const TrialSetting& setting);

}  // namespace trawl::runner
