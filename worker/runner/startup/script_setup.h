// A job script's set-up, which is run once, and the trials that start from where it ended.
//
// The script first runs until its training has taken a few steps. Its shell saves its state before each
// command, and its changes to files are kept. A trial's shell then takes up the state that the training was
// started from, and runs that one command.
#pragma once

#include "common/records/runner_records.h"
#include "worker/runner/startup/script_notes.h"
#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

class ScriptSetup {
 public:
  // `folder` is on the node's disk, and private: a shell's state may hold secrets.
  ScriptSetup(fs::path folder, bool shares_machine)
      : folder_(std::move(folder)), shares_machine_(shares_machine) {}

  // Throws Failure if the script is known to be of no use.
  bool must_set_up_for(const TrialSetting& setting);
  TrialSetting setting_to_set_up(const TrialSetting& setting);
  TrialSetting setting_to_train(const TrialSetting& setting);
  // After a run with either. Adds to its result what the script showed. After a set-up that can be built on,
  // returns when the training began, on the wall clock.
  std::optional<double> conclude(const TrialSetting& setting, TrialEnded& result);

  bool has_found_training() const { return !refusal_ && (training_ || runs_whole_); }
  // Set if the last trial did not start, since that line of the set-up depends on the trial.
  std::optional<int> line_that_differs() const;
  // With `for_good`, every trial runs the whole script from now on.
  void discard(bool for_good);

 private:
  fs::path notes() const { return folder_ / std::to_string(number_) / "notes"; }
  fs::path changes() const { return folder_ / std::to_string(number_) / "changes"; }
  void start_afresh();
  void describe_run(TrialSetting& setting, const char* mode);
  Strings job_folders(TrialSetting& setting) const;
  void explain_no_training(const TrialSetting& setting, const ScriptNotes& notes, TrialEnded& result) const;

  const fs::path folder_;
  const bool shares_machine_;
  // Of the last run from the script's first line.
  int number_ = 0;
  // All that the set-up depends on, beside the variables and arguments that the shell compares.
  std::string key_;
  std::optional<Training> training_;
  bool runs_whole_ = false;
  std::optional<std::string> refusal_;
  // The changes of the last set-up, and of the one before.
  std::string kept_;
  std::string discarded_;
  std::int64_t log_begin_ = 0;
};

}  // namespace trawl::runner
