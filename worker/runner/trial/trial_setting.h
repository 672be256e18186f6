// All that a trial is run with.
#pragma once

#include <functional>
#include <optional>

#include "common/records/job_folder.h"
#include "worker/runner/process/program.h"
#include "worker/runner/protection/policy.h"

namespace trawl::runner {

struct TrialSetting {
  const WorkItem& work;
  const TrialOrder& trial;
  Program program;
  MeasureRule measure;
  std::optional<Race> race;
  // The reporter is to compare it with the untouched program before it is measured.
  bool checks_learning = false;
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
  // Nothing for the built-in worker, or if the user accepts the risk.
  std::optional<protection::Policy> protection;
  // More of trawl's own variables.
  Environment variables;
  // Called after each look at what the program has reported, with the trial's stop file.
  std::function<void(bool has_steps, const fs::path& stop)> on_look;
  // A job script's set-up may be silent for long, or look like training.
  bool includes_setup = false;
  // That run at once.
  int copies = trial.resources.copies();
  // In place of the trial's own, in seconds.
  std::optional<double> timeout;

  // An agent starts each rank.
  bool has_agents() const { return work.ranks && program.launcher != launcher::kNone; }
  std::string data_folder(int node = 0) const {
    return data_folders.empty() ? "" : data_folders[node % data_folders.size()];
  }
};

}  // namespace trawl::runner
