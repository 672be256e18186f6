// Keeps one Python process that has done the program's third-party imports, and that forks for each trial.
//
// A cold trial writes down its imports. If the next trial has the same environment, the warm process is
// started from that record, under a tracer of its own. The trial's command is started as always, and its
// Python hands over to a fork. The other side is trawl_warm.py and the reporter's startup package.
#pragma once

#include <set>

#include "common/records/runner_records.h"
#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

class WarmStart {
 public:
  // `folder` is on the node's disk, and private: the record holds the program's environment.
  explicit WarmStart(fs::path folder) : folder_(std::move(folder)) {}
  WarmStart(const WarmStart&) = delete;
  WarmStart& operator=(const WarmStart&) = delete;
  ~WarmStart() { stop(); }

  // As run_trial(). `amend` sees the result before its start-up time is taken as the cold one.
  std::optional<TrialEnded> run(TrialSetting setting, const std::function<void(TrialEnded&)>& amend = {});
  // The next trial is cold.
  void forget();

 private:
  fs::path notes() const { return folder_ / "notes"; }
  fs::path changes() const { return folder_ / "changes"; }
  fs::path code_list() const { return folder_ / "notes" / "code-list"; }
  bool start(const TrialSetting& setting);
  bool is_usable();
  void stop();
  void learn(TrialEnded& result);

  const fs::path folder_;
  // The environment of the last trial, and those in which a warm start has not worked.
  std::string key_;
  std::set<std::string> cold_keys_;
  // Set if the last cold trial left a record.
  std::optional<fs::path> record_;
  std::optional<double> cold_startup_;
  std::optional<Child> tracer_;
  std::optional<bool> can_trace_;
};

}  // namespace trawl::runner
