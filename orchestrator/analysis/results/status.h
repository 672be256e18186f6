// How far a sweep has come. In JSON, these are what `status` and `list` print (docs/reference/json.md).
#pragma once

#include <algorithm>
#include "common/os/processes.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"

namespace trawl::analysis {

enum class StageState { kWaiting, kNotRun, kRunning, kUnfinished, kCancelled, kSkipped, kFailed, kDone };
constexpr auto names_of(StageState) {
  return std::array{"waiting", "not run", "running", "unfinished", "cancelled", "skipped", "failed", "done"};
}

struct WinnerStatus {
  std::string gpu;
  std::string trial_id;
  Settings chosen;
  std::optional<double> samples_per_s;
  int ties = 0;

  TRAWL_JSON(WinnerStatus, gpu, trial_id, chosen, samples_per_s, ties)
};

struct StageStatus {
  std::string name;
  Mode mode = Mode::kTrain;
  StageState state = StageState::kWaiting;
  Strings gpus;
  std::int64_t trials = 0;
  store::TrialCounts trial_states;
  std::vector<WinnerStatus> winners;
  Strings recommended;
  std::optional<std::string> note;

  std::int64_t finished_trials() const;

  TRAWL_JSON(StageStatus, name, mode, state, gpus, trials, trial_states, winners, recommended, note)
};

struct ClusterStatus {
  std::string name;
  std::string scheduler;
  std::optional<std::string> ssh;
  std::string controller;
  store::SweepState state = store::SweepState::kRunning;
  bool needs_login = false;
  // Why it did not succeed.
  std::optional<std::string> message;
  std::optional<double> finished;
  std::optional<std::string> trouble;
  std::optional<double> trouble_since;
  bool retry_pending = false;
  // The GPU types that the stages have gone on without, and that are still in the queue.
  Strings late_gpus;
  std::vector<StageStatus> stages;
  std::vector<store::JobSummary> jobs;
  std::vector<store::RunningTrial> running;
  std::vector<store::FailureGroup> failures;
  std::vector<store::FlagGroup> warnings;
  Strings notices;

  // Every stage is over, but for those.
  bool awaits_only_late_gpus() const;

  TRAWL_JSON(ClusterStatus, name, scheduler, ssh, controller, state, needs_login, message, finished, trouble,
             trouble_since, retry_pending, late_gpus, stages, jobs, running, failures, warnings, notices)
};

struct ControllerStatus {
  std::string host;
  int pid = 0;

  TRAWL_JSON(ControllerStatus, host, pid)
};

struct SweepHeading {
  std::string id;
  std::string name;
  std::string file;
  double submitted = 0;
  std::optional<std::string> imported_from;
  store::SweepState state = store::SweepState::kDone;

  TRAWL_JSON(SweepHeading, id, name, file, submitted, imported_from, state)
};

struct SweepStatus : SweepHeading {
  std::optional<ControllerStatus> controller;
  std::vector<ClusterStatus> clusters;

  bool is_running() const { return state == store::SweepState::kRunning; }
  bool has_its_answer() const {
    return std::ranges::all_of(clusters, [](const ClusterStatus& cluster) {
      return cluster.state != store::SweepState::kRunning || cluster.awaits_only_late_gpus();
    });
  }

  TRAWL_JSON(SweepStatus, id, name, file, submitted, imported_from, state, controller, clusters)
};

SweepStatus sweep_status(const store::Database& database, const store::SweepFolder& folder,
                         const spec::Sweep& sweep, const std::optional<ProcessIdentity>& controller);

struct ListedSweep : SweepHeading {
  Strings clusters;
  std::int64_t trials = 0;

  TRAWL_JSON(ListedSweep, id, name, file, submitted, imported_from, state, clusters, trials)
};

// The oldest first.
std::vector<ListedSweep> list_of_sweeps(const store::Store& store, const store::Database& database);

}  // namespace trawl::analysis
