// What a runner writes to its journal. There is one journal for each attempt of a job.
#pragma once

#include <map>

#include "common/json.h"
#include "common/text.h"

namespace trawl {

namespace trial_state {
inline constexpr const char* kPending = "pending";
inline constexpr const char* kRunning = "running";
inline constexpr const char* kDone = "done";
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kOutOfMemory = "oom";
inline constexpr const char* kTimeout = "timeout";
inline constexpr const char* kCancelled = "cancelled";
}  // namespace trial_state

inline constexpr const char* kBudgetSpent = "what is left of max_gpu_hours is too little for it";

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

struct TrialStarted {
  static constexpr const char* kType = "trial_started";
  std::string job;
  int attempt = 0;
  std::string trial;
  std::int64_t log_begin = 0;

  TRAWL_JSON(TrialStarted, job, attempt, trial, log_begin)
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
  std::map<std::string, double> measurements;
  // What the workload said about itself.
  Json provenance;

  TRAWL_JSON(TrialEnded, job, attempt, trial, log_end, state, cause, samples_per_s, ci_low, ci_high, flags,
             measurements, provenance)
};

struct AttemptEnded {
  static constexpr const char* kType = "attempt_ended";
  std::string job;
  int attempt = 0;
  std::string departure;

  TRAWL_JSON(AttemptEnded, job, attempt, departure)
};

}  // namespace trawl
