// Trials as the database has them.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/records.h"

namespace trawl::store {

struct ClusterKey {
  std::string sweep;
  std::string cluster;

  TRAWL_JSON(ClusterKey, sweep, cluster)
};

// `params` are those that were planned.
struct Trial : TrialConfig, TrialResult {
  std::string id;
  std::string sweep_id;
  std::string sweep;
  std::string cluster;
  std::string stage;
  Mode mode = Mode::kTrain;
  bool baseline = false;
  std::int64_t number = 0;
  // Repeats share it.
  std::int64_t configuration = 0;
  int repeat = 1;
  double timeout = 0;
  // A search has yet to choose its swept values.
  bool blank = false;
  // False if it was reused, or given up because of what happened to its jobs.
  bool ran = true;
  std::optional<std::string> job;
  std::optional<std::string> job_id;
  std::optional<int> attempt;
  std::optional<double> wait_s;
  std::optional<double> ended;
  std::optional<std::string> reused_from;
  std::optional<std::string> imported_from;
  std::optional<std::string> builtin_model;
  Json profile;
  ProgramFacts facts;

  // With the values that the program says it used for the others.
  Json params_as_run() const;
  // Whether it has a rate that may be ranked.
  bool has_full_result() const { return state == TrialState::kDone && value_of(rate) > 0; }
  // A fact of its provenance, or null.
  Json fact(const char* name) const {
    return provenance.is_object() ? provenance.value(name, Json()) : Json();
  }
  Precedent as_precedent(Mode of_stage) const { return Precedent::of(id, {*this, of_stage}, *this, facts); }

  TRAWL_FIELDS(Trial, TRAWL_CONFIG_FIELDS, TRAWL_RESULT_FIELDS, id, sweep_id, sweep, cluster, stage, mode,
               baseline, number, configuration, repeat, timeout, blank, ran, job, job_id, attempt, wait_s,
               ended, reused_from, imported_from, builtin_model, profile)
};

// In JSON, it is a row of `export --format json`.
void to_json(Json& row, const Trial& trial);
void from_json(const Json& row, Trial& trial);
using TrialVisitor = std::function<void(const Trial&)>;
void each_trial(const Database& database, const std::string& sweep, const TrialVisitor& visit);
std::optional<Trial> find_trial(const Database& database, const std::string& id);

// A stage's trials that are over, with only what decisions need: no names, jobs, provenance or profile.
std::vector<Trial> load_outcomes(const Database& database, const ClusterKey& key, int stage,
                                 const std::string& condition = "state != 'unused' ORDER BY number");

// Those that failed, ran out of memory or time, or were cancelled.
struct FailedTrial {
  std::string id;
  int stage = 0;
  TrialState state = TrialState::kFailed;
  std::string cause;

  TRAWL_FIELDS(FailedTrial, id, stage, state, cause)
};

std::vector<FailedTrial> load_failures(const Database& database, const ClusterKey& key);

// The trials that a search left unused on a GPU type where none has worked. A retry needs them back.
std::vector<FailedTrial> load_unused_for_failures(const Database& database, const ClusterKey& key);

// Of the stages in that mode.
RunNoise load_noise(const Database& database, const ClusterKey& key, Mode mode);
// How many nodes the runs of that trial and of its repeats were on.
int count_nodes(const Database& database, const std::string& trial);

// The GPU types that have trials still to run, in a stage that went on without them.
Strings list_late_gpus(const Database& database, const ClusterKey& key);

// Whether any trial of the sweep on that cluster has been measured.
bool has_any_result(const Database& database, const ClusterKey& key);

// Whether a trial with the settings of `trial` is done in the stage that `other` belongs to.
bool has_twin_beside(const Database& database, const std::string& trial, const std::string& other);

// The trials that are done.
void each_reusable(const Database& database, const ClusterKey& key,
                   const std::function<void(const TrialPlanned&, const TrialReused&)>& visit);

// One time that a trial was started, with the part of the log that it wrote.
struct TrialRun {
  std::string job;
  int attempt = 0;
  int run = 1;
  std::int64_t log_begin = 0;
  std::optional<std::int64_t> log_end;

  TRAWL_FIELDS(TrialRun, job, attempt, run, log_begin, log_end)
};

std::vector<TrialRun> list_runs(const Database& database, const std::string& trial);

// Of the run that gave a trial its result.
struct ResultTelemetry {
  // Nothing if the trial never ran, or took its result from another.
  std::optional<double> started;
  Json points = Json::array();

  TRAWL_FIELDS(ResultTelemetry, started, points)
};

ResultTelemetry find_result_telemetry(const Database& database, const std::string& trial);

// Flat rows of the view `ranks` or `collectives`, after the `trial_id`, `stage`, `mode`, `cluster`, `gpu` and
// `configuration` of their trial.
void each_detail(const Database& database, const std::string& view, const std::string& sweep,
                 const std::function<void(const Json&)>& visit);
Strings detail_columns(const Database& database, const std::string& view);

}  // namespace trawl::store
