// The recorded state of one sweep on one cluster: all that the controller's decisions may depend on.
#pragma once

#include <algorithm>

#include "common/records/runner_records.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/waits.h"

namespace trawl::store {

struct OpenTrial {
  std::string id;
  std::string gpu;
  Resources resources;
  double timeout = 0;
  int stage = 0;
  // By kind of failure: how many jobs have ended with this trial to blame.
  std::map<std::string, int> retry_counts;
  // Only a job with a higher number may run it.
  int after_job = 0;

  static constexpr StoredName kStoredAs{"retry_counts", "strikes"};
  TRAWL_FIELDS(OpenTrial, id, gpu, resources, timeout, stage, retry_counts, after_job)
};

// Of open trials, or of pointers to them.
template <typename Trials>
Strings ids_of(const Trials& trials) {
  Strings ids;
  std::ranges::transform(trials, std::back_inserter(ids), &OpenTrial::id);
  return ids;
}

struct OpenJob {
  JobPlanned plan;
  SubmissionState submission = SubmissionState::kUnsent;
  double submission_time = 0;
  std::string scheduler_id;
  std::string scheduler_cluster;
  int work_items = 0;
  bool closed = false;
  std::vector<AttemptObserved> observed;
  // The copy of the job that claimed its work.
  std::string claimed_by;
  std::vector<double> runner_starts;
  // These describe its latest attempt.
  // Since when it has been eligible, or been turned away by a full queue.
  std::optional<double> waiting_since;
  std::optional<double> runner_started;
  std::optional<Departure> departure;
  std::optional<std::string> running_trial;

  bool has_results = false;
  // Also while its runner measures trials again.
  bool has_open_trials = false;
  // That of the trials that it has, or had last.
  int stage = 0;
  // Of its open trials, the highest `after_job`.
  int after_job = 0;
  std::optional<JobWithdrawn> withdrawn;
  std::optional<JobLeft> left;
  double left_time = 0;
  // Listed only once it has left.
  std::vector<OpenTrial> open_trials;

  bool is_with_scheduler() const { return submission != SubmissionState::kUnsent && !left; }
  bool is_waiting() const {
    return has_open_trials && !left && !withdrawn && !runner_started &&
           (observed.empty() || !observed.back().started);
  }
  bool is_idle() const { return is_working() && !closed && !has_open_trials && !withdrawn; }
  bool is_working() const { return runner_started && !departure && !left; }

  static constexpr StoredName kStoredAs{"work_items", "batches"};
  TRAWL_FIELDS(OpenJob, submission, submission_time, scheduler_id, scheduler_cluster, work_items, closed,
               has_results, stage, after_job)
};

struct Snapshot {
  // Those that have been opened.
  std::vector<OpenedStage> stages;
  // Those that have not ended.
  std::vector<OpenJob> jobs;
  int last_job = 0;
  std::vector<OpenTrial> unassigned;
  // The GPU types on which the next stage to open has trials already.
  Strings planned_ahead;
  // Of the first undecided stage, once none of its trials is open, or all that are wait for GPU types.
  std::optional<std::vector<Trial>> outcomes;
  // Those types, if the stage may have a result without them.
  Strings awaited;
  // Listed with `outcomes`, for that stage's mode.
  RunNoise noise;
  // Listed with `outcomes`.
  Waits waits;
  // Listed with `outcomes`: the sweeps that this one has taken results from.
  Strings reused_sweeps;
  // While no trial has a result: those that gave no steps, and then also the trials that no runner has yet.
  std::vector<Precedent> without_steps;
  std::vector<TrialPlanned> unstarted;
  // By the jobs that have ended. One whose end is unknown counts for its whole walltime.
  double gpu_seconds_spent = 0;
  int retries = 0;
  bool paused = false;
  bool cancelled = false;
  bool finished = false;
  std::optional<std::string> trouble;
  Strings notices;
};

Snapshot load_snapshot(const Database& database, const ClusterKey& key);
struct AssignedWork {
  int stage = 0;
  std::vector<TrialPlanned> trials;
};
AssignedWork load_work(const Database& database, const std::string& job, int number);

}  // namespace trawl::store
