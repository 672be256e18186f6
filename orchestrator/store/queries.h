// What the commands ask the database about sweeps, their stages and their jobs.
#pragma once

#include "common/trial/trial.h"
#include "orchestrator/store/database.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/sweep_folder.h"
#include "orchestrator/store/trials.h"

namespace trawl::store {

// By id, name or start of an id; the latest of that name, and with no name the latest of all. NAME~1 is the
// one before the latest. One's own come before imported ones, which must be named. Throws BadInput.
std::string find_sweep(const Database& database, const std::optional<std::string>& name);

Strings list_sweeps(const Database& database);
Strings list_unfinished_sweeps(const Database& database);

// Oldest first.
Strings list_sweeps_of_same_code(const Database& database, const std::string& cluster,
                                 const std::string& fingerprint);
// A sweep on one cluster.
struct ClusterProgress {
  std::string cluster;
  std::size_t position = 0;
  SweepState state = SweepState::kRunning;
  std::optional<std::string> message;
  std::optional<double> finished;
  std::optional<double> cancel_requested;
  // Why its scheduler does not answer.
  std::optional<std::string> trouble;
  std::optional<double> trouble_since;
  int retries = 0;

  TRAWL_FIELDS(ClusterProgress, cluster, position, state, message, finished, cancel_requested, trouble,
               trouble_since, retries)
};

std::vector<ClusterProgress> list_clusters(const Database& database, const std::string& sweep);
ClusterProgress find_cluster(const Database& database, const ClusterKey& key);

// With no request still to be taken up.
bool is_finished(const Database& database, const SweepFolder& folder, const std::string& cluster);

struct OpenedStage {
  Strings gpus;
  std::int64_t last_trial = 0;
  std::optional<StageDecided> decision;
  // Some of its trials were run again, perhaps after its decision.
  bool retried = false;

  TRAWL_FIELDS(OpenedStage, gpus, last_trial, decision, retried)
};

// Stages open in order, so these are the sweep's first.
std::vector<OpenedStage> load_stages(const Database& database, const ClusterKey& key);

// Each state that the stage's trials are in, with its count.
using TrialCounts = std::map<TrialState, std::int64_t>;
TrialCounts count_trials(const Database& database, const ClusterKey& key, int stage);

// With the state, reason and wait of its latest attempt. This and the next two are parts of `status --json`.
struct JobSummary {
  std::string job;
  std::optional<std::string> job_id;
  std::string gpu;
  Resources resources;
  std::optional<double> walltime_s;
  int attempt = 1;
  JobState state = JobState::kUnsent;
  std::optional<std::string> reason;
  std::optional<std::string> partition;
  std::optional<std::string> node;
  std::optional<double> submitted;
  std::optional<double> eligible;
  std::optional<double> expected_start;
  std::optional<double> started;
  std::optional<double> ended;
  std::optional<double> wait_s;
  std::optional<double> wait_at_least_s;
  std::optional<double> staging_s;

  TRAWL_JSON(JobSummary, job, job_id, gpu, resources, walltime_s, attempt, state, reason, partition, node,
             submitted, eligible, expected_start, started, ended, wait_s, wait_at_least_s, staging_s)
};

std::vector<JobSummary> list_jobs(const Database& database, const ClusterKey& key);

// The trials of a stage that failed for one cause, and the first of them.
struct FailureGroup {
  std::string stage;
  TrialState state = TrialState::kFailed;
  std::optional<std::string> cause;
  std::int64_t trials = 0;
  std::string trial_id;

  TRAWL_JSON(FailureGroup, stage, state, cause, trials, trial_id)
};

// The commonest first.
std::vector<FailureGroup> list_failures(const Database& database, const ClusterKey& key);

struct RunningTrial {
  std::string trial_id;
  std::string gpu;
  Settings swept = Settings::object();
  double started = 0;

  TRAWL_JSON(RunningTrial, trial_id, gpu, swept, started)
};

std::vector<RunningTrial> list_running_trials(const Database& database, const ClusterKey& key);

// The trials of a stage that have one flag, and the first of them.
struct FlagGroup {
  std::string flag;
  std::string stage;
  std::int64_t trials = 0;
  std::string trial_id;
  // Left for the caller to fill in.
  std::string message;

  TRAWL_JSON(FlagGroup, flag, stage, trials, trial_id, message)
};

// For the flags `shared_gpu`, `idle_gpu` and `straggler`.
std::vector<FlagGroup> list_badly_placed(const Database& database, const ClusterKey& key);

Strings list_notices(const Database& database, const ClusterKey& key);

}  // namespace trawl::store
