// What a controller writes to a cluster's journal. The field names are a stored format.
#pragma once

#include "common/trial/precedent.h"
#include "common/trial/settings.h"

namespace trawl::store {

using Records = std::vector<Json>;

// Of an attempt, or of a job as a whole.
enum class JobState {
  kUnsent,
  kSubmitting,
  kQueued,
  kRunning,
  kRequeued,
  kCompleted,
  kFailed,
  kCancelled,
  kTimeout,
  kOutOfMemory,
  kPreempted,
  kNodeFailure,
  kRejected,
  kLost,
  // Its sweep was imported before it ended.
  kUnknown
};
constexpr auto names_of(JobState) {
  return std::array{"unsent",    "submitting",   "queued",    "running", "requeued",
                    "completed", "failed",       "cancelled", "timeout", "oom",
                    "preempted", "node_failure", "rejected",  "lost",    "unknown"};
}

// How far a job has got on its way to the scheduler.
enum class SubmissionState {
  kUnsent,
  // Recorded before the scheduler is called, so that a job with no reply is looked for and not sent again.
  kSending,
  kAccepted
};
constexpr auto names_of(SubmissionState) { return std::array{"unsent", "sending", "accepted"}; }

// A sweep on several clusters is in the first of these that any of them is in.
enum class SweepState {
  kRunning,
  // Every job of a stage failed before it could run a trial.
  kPaused,
  // It was still at work when it was imported.
  kUnfinished,
  kCancelled,
  kFailed,
  kDone
};
constexpr auto names_of(SweepState) {
  return std::array{"running", "paused", "unfinished", "cancelled", "failed", "done"};
}

struct TrialPlanned : TrialConfig {
  static constexpr const char* kType = "trial_planned";
  std::string trial;
  std::int64_t number = 0;
  int stage = 0;
  // Repeats share it.
  std::int64_t configuration = 0;
  int repeat = 1;
  double timeout = 0;
  // 1 if the runner is to choose its swept values.
  int blank = 0;
  // Why it is skipped, if it is.
  std::optional<std::string> skip;

  TRAWL_JSON(TrialPlanned, TRAWL_CONFIG_FIELDS, trial, number, stage, configuration, repeat, timeout, blank,
             skip)
};

// The trial is done, with the result of one in an earlier sweep.
struct TrialReused : TrialResult {
  static constexpr const char* kType = "trial_reused";
  std::string trial;
  std::string reused_from;

  TRAWL_JSON(TrialReused, trial, reused_from, rate, flags, measurements, cache, provenance, used)
};

// Follows the stage's trials, and those of later stages that are planned ahead with them. Until it is written
// they do not count, and are planned again.
struct StageOpened {
  static constexpr const char* kType = "stage_opened";
  int stage = 0;
  Strings gpus;
  std::int64_t last_trial = 0;

  TRAWL_JSON(StageOpened, stage, gpus, last_trial)
};

struct Winner : TrialConfig {
  // With repeats, the one in the middle.
  std::string trial;
  // This stage's swept values, on top of those that earlier stages chose.
  Settings chosen = Settings::object();

  // Of the objective. With repeats, this and the rate are means.
  double figure = 0;
  Rate rate;
  int repeats = 1;
  // Of all its repeats together.
  int runs = 1;
  // How many other configurations it cannot be told from, and trials of the best of them.
  int ties = 0;
  Strings tied_with;
  // How many of the stage's trials on this GPU type were cancelled, and so had no chance.
  int untried = 0;
  std::optional<double> epoch_samples;
  // The least GPU memory that these parameters and variables were seen to need.
  std::optional<double> gpu_memory;

  // What the program was seen to use.
  Json used;
  std::optional<double> samples_per_step;
  // Its telemetry shows that another run could fit beside it.
  bool leaves_room = false;

  TRAWL_JSON(Winner, gpu, trial, chosen, resources, figure, rate, repeats, runs, ties, tied_with, untried,
             epoch_samples, gpu_memory, params, env, used, samples_per_step, leaves_room)
};

struct StageDecided {
  static constexpr const char* kType = "stage_decided";
  int stage = 0;
  // One for each GPU type with a result; the stage's overall winner is first.
  std::vector<Winner> winners;
  Strings recommended;
  // The cluster has none of the stage's GPU types, or the stage cannot apply to the workload.
  bool skipped = false;
  // It has no winner because its jobs failed, and not its trials.
  bool jobs_failed = false;
  std::string note;
  // What else the user should know, as sentences.
  Strings remarks;
  // What its trials showed about the program.
  Precedents precedents;
  // For a baseline: the GPU types on which it crashed, and whether that ends the sweep.
  Strings crashed_on;
  bool program_is_broken = false;
  // The GPU types whose jobs were still waiting. Their results count once they come.
  Strings late;

  TRAWL_JSON(StageDecided, stage, winners, recommended, skipped, jobs_failed, note, remarks, precedents,
             crashed_on, program_is_broken, late)
};

struct JobPlanned {
  static constexpr const char* kType = "job_planned";
  std::string job;
  int number = 0;
  std::string gpu;
  Resources resources;
  std::optional<double> walltime;
  int gpu_count = 0;
  std::string partition;
  std::string qos;
  // 1 if max_gpu_hours made it shorter than it would have been.
  int cut_by_budget = 0;

  TRAWL_JSON(JobPlanned, job, number, gpu, resources, walltime, gpu_count, partition, qos, cut_by_budget)
};

// With no trials it closes the job's queue.
struct WorkAssigned {
  static constexpr const char* kType = "batch_assigned";
  static constexpr StoredName kStoredAs{"item", "batch"};
  std::string job;
  int item = 0;
  int stage = 0;
  Strings trials;

  TRAWL_JSON(WorkAssigned, job, item, stage, trials)
};

struct SubmissionChanged {
  static constexpr const char* kType = "submission_changed";
  std::string job;
  SubmissionState submission = SubmissionState::kUnsent;
  std::optional<std::string> scheduler_id;
  std::optional<std::string> scheduler_cluster;
  // Why it is not accepted yet.
  std::optional<std::string> detail;

  TRAWL_JSON(SubmissionChanged, job, submission, scheduler_id, scheduler_cluster, detail)
};

// What the scheduler says of one attempt.
struct AttemptObserved {
  static constexpr const char* kType = "attempt_observed";
  std::string job;
  int attempt = 1;
  JobState state = JobState::kQueued;
  std::optional<std::string> reason;
  std::optional<double> submitted;
  std::optional<double> eligible;
  std::optional<double> started;
  std::optional<double> ended;
  std::optional<std::string> node;
  std::optional<std::string> partition;
  // The scheduler's guess, while it waits.
  std::optional<double> expected_start;

  bool operator==(const AttemptObserved&) const = default;
  TRAWL_JSON(AttemptObserved, job, attempt, state, reason, submitted, eligible, started, ended, node,
             partition, expected_start)
};

// Why a job that has not started is taken out of the queue.
enum class Withdrawal {
  // Another job can take its trials sooner.
  kNotNeeded,
  // Its trials are given up.
  kWaitedTooLong,

  // The scheduler accepted it, but will never start it.
  kHopeless,
  // It is held, since a node failed to start it.
  kBadNode
};
constexpr auto names_of(Withdrawal) {
  return std::array{"not_needed", "waited_too_long", "hopeless", "bad_node"};
}

struct JobWithdrawn {
  static constexpr const char* kType = "job_withdrawn";
  std::string job;
  Withdrawal withdrawal = Withdrawal::kNotNeeded;
  std::string withdrawal_detail;

  TRAWL_JSON(JobWithdrawn, job, withdrawal, withdrawal_detail)
};

// The scheduler is done with the job. Its last results may still be on their way.
struct JobLeft {
  static constexpr const char* kType = "job_left";
  std::string job;
  JobState outcome = JobState::kUnknown;
  std::string detail;

  TRAWL_JSON(JobLeft, job, outcome, detail)
};

// Nothing more is expected of the job. Its unfinished trials are free for another.
struct JobEnded {
  static constexpr const char* kType = "job_ended";
  static constexpr StoredName kStoredAs{"failure_kind", "setback"};
  std::string job;
  // The trials that may be why it ended.
  Strings blamed;
  std::string failure_kind;

  TRAWL_JSON(JobEnded, job, blamed, failure_kind)
};

// These trials will not be tried again. A result that still arrives replaces this.
struct TrialsAbandoned {
  static constexpr const char* kType = "trials_abandoned";
  Strings trials;
  TrialState state = TrialState::kFailed;
  std::string cause;

  TRAWL_JSON(TrialsAbandoned, trials, state, cause)
};

// These failed trials run again, in jobs after `last_job`, and what earlier jobs said of them no longer
// counts. Their stages are decided again only if they had no winner.
struct RetryAccepted {
  static constexpr const char* kType = "retry_accepted";
  int request = 0;
  // By trial: what had become of it.
  std::map<std::string, std::string> trials;
  int last_job = 0;

  TRAWL_JSON(RetryAccepted, request, trials, last_job)
};

struct CancelAccepted {
  static constexpr const char* kType = "cancel_accepted";
  double requested = 0;

  TRAWL_JSON(CancelAccepted, requested)
};

// With no message, the scheduler answers again.
struct SchedulerError {
  static constexpr const char* kType = "scheduler_trouble";
  std::optional<std::string> message;

  TRAWL_JSON(SchedulerError, message)
};

struct Notice {
  static constexpr const char* kType = "notice";
  std::string text;

  TRAWL_JSON(Notice, text)
};

struct ClusterFinished {
  static constexpr const char* kType = "cluster_finished";
  SweepState state = SweepState::kDone;
  std::string message;

  TRAWL_JSON(ClusterFinished, state, message)
};

}  // namespace trawl::store
