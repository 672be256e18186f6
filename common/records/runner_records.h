// What a runner writes to its journal. There is one journal for each attempt of a job.
#pragma once

#include "common/trial/trial.h"

namespace trawl {

// A second run that fails, except for lack of memory, leaves the first result standing.
inline bool replaces_first_result(TrialState state) {
  return state == TrialState::kDone || state == TrialState::kOutOfMemory;
}

inline constexpr const char* kBudgetSpent = "what is left of max_gpu_hours is too little for it";

// Why a runner left.
enum class Departure { kQueueClosed, kWalltime, kSignal };
constexpr auto names_of(Departure) { return std::array{"queue_closed", "walltime", "signal"}; }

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
  Environment env;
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
  // Above 1 when it is measured again.
  int run = 1;
  std::optional<Revision> revision;

  TRAWL_JSON(TrialStarted, job, attempt, trial, log_begin, run, revision)
};

// A later run's result replaces an earlier one's. Its rate is the mean of the runs so far.
struct TrialEnded : TrialResult {
  static constexpr const char* kType = "trial_ended";
  std::string job;
  int attempt = 0;
  std::string trial;
  std::int64_t log_end = 0;
  Json telemetry;
  Json profile;
  std::optional<Revision> revision;
  // The runner goes on to measure a trial again, so the stage must wait.
  bool more_to_come = false;
  // Rows of the views of these names (docs/reference/store.md), or null.
  Json ranks;
  Json collectives;

  TRAWL_JSON(TrialEnded, TRAWL_RESULT_FIELDS, job, attempt, trial, log_end, telemetry, profile, revision,
             more_to_come, ranks, collectives)
};

// A search ended with these trials to spare.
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
  Departure departure = Departure::kQueueClosed;

  TRAWL_JSON(AttemptEnded, job, attempt, departure)
};

}  // namespace trawl
