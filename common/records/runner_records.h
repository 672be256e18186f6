// What a runner writes to its journal. There is one journal for each attempt of a job.
#pragma once

#include "common/trial/objective.h"

namespace trawl {

namespace trial_state {
inline constexpr const char* kPending = "pending";
inline constexpr const char* kRunning = "running";
inline constexpr const char* kDone = "done";
// It was stopped early, having lost to another.
inline constexpr const char* kPruned = "pruned";
// It cannot run as it is: the workload lacks its mode or needs a GPU, or the GPU lacks the memory.
inline constexpr const char* kSkipped = "skipped";
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kOutOfMemory = "oom";
inline constexpr const char* kTimeout = "timeout";
inline constexpr const char* kCancelled = "cancelled";
}  // namespace trial_state

// A second run that fails, except for lack of memory, leaves the first result standing.
inline bool replaces_first_result(std::string_view state) {
  return state == trial_state::kDone || state == trial_state::kOutOfMemory;
}

inline constexpr const char* kBudgetSpent = "what is left of max_gpu_hours is too little for it";

// Whether a trial's data came from storage or from the page cache.
namespace cache_state {
inline constexpr const char* kCold = "cold";
inline constexpr const char* kWarm = "warm";
inline constexpr const char* kMixed = "mixed";
}  // namespace cache_state

// Why a runner left.
namespace departure {
inline constexpr const char* kQueueClosed = "queue_closed";
inline constexpr const char* kWalltime = "walltime";
inline constexpr const char* kSignal = "signal";
}  // namespace departure

struct AttemptStarted {
  static constexpr const char* kType = "attempt_started";
  std::string job;
  int attempt = 0;
  std::string scheduler_id;
  // When the job script began, which is before the site's set-up lines.
  double began = 0;
  Json provenance;

  TRAWL_JSON(AttemptStarted, job, attempt, scheduler_id, began, provenance)
};

struct DataStaged {
  static constexpr const char* kType = "data_staged";
  std::string job;
  int attempt = 0;
  double seconds = 0;

  TRAWL_JSON(DataStaged, job, attempt, seconds)
};

// A trial's settings, where the runner chose them.
struct Revision {
  Settings swept;
  Json params;
  Json env;
  int cpus = 1;
  std::optional<std::int64_t> mem;

  TRAWL_JSON(Revision, swept, params, env, cpus, mem)
};

struct TrialStarted {
  static constexpr const char* kType = "trial_started";
  std::string job;
  int attempt = 0;
  std::string trial;
  std::int64_t log_begin = 0;
  // 2 when it is measured again.
  int run = 1;
  std::optional<Revision> revision;

  TRAWL_JSON(TrialStarted, job, attempt, trial, log_begin, run, revision)
};

struct TrialEnded {
  static constexpr const char* kType = "trial_ended";
  std::string job;
  int attempt = 0;
  std::string trial;
  std::int64_t log_end = 0;
  std::string state;
  std::optional<std::string> cause;
  std::optional<double> samples_per_s;
  std::optional<double> ci_low;
  std::optional<double> ci_high;
  Strings flags;
  Measurements measurements;
  // What the workload said about itself, and what it ran on.
  Json provenance;
  std::optional<std::string> cache;
  // The values that the workload says it used, its own defaults among them.
  Json used;
  Json telemetry;
  Json profile;
  // A later run's result replaces an earlier one's.
  int run = 1;
  std::optional<Revision> revision;
  // The runner goes on to measure a trial again, so the stage must wait.
  bool more_to_come = false;
  // Rows of the views of these names (docs/store.md), or null.
  Json ranks;
  Json collectives;

  TRAWL_JSON(TrialEnded, job, attempt, trial, log_end, state, cause, samples_per_s, ci_low, ci_high, flags,
             measurements, provenance, cache, used, telemetry, profile, run, revision, more_to_come, ranks,
             collectives)
};

// An adaptive search ended with these trials to spare.
struct TrialsUnused {
  static constexpr const char* kType = "trials_unused";
  std::string job;
  int attempt = 0;
  Strings trials;

  TRAWL_JSON(TrialsUnused, job, attempt, trials)
};

struct AttemptEnded {
  static constexpr const char* kType = "attempt_ended";
  std::string job;
  int attempt = 0;
  std::string departure;

  TRAWL_JSON(AttemptEnded, job, attempt, departure)
};

}  // namespace trawl
