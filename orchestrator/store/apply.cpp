#include "orchestrator/store/apply.h"

#include <fmt/format.h>

namespace trawl::store {
namespace {

const std::string kAddMeasurements =
    "INSERT OR REPLACE INTO measurements SELECT :trial, key, value FROM json_each(:measurements)";

// A statement's :names are the record's fields, with :sweep and :cluster.
const std::map<std::string, Strings> kStatements = {
    {TrialPlanned::kType, {R"(
      INSERT OR IGNORE INTO trials (id, sweep_id, cluster, stage, number, configuration, repeat, gpu, swept, params, resources, env, timeout,
                                    blank, state, cause)
      VALUES (:trial, :sweep, :cluster, :stage, :number, :configuration, :repeat, :gpu, :swept, :params, :resources, :env, :timeout,
              :blank, CASE WHEN :skip IS NOT NULL THEN 'skipped' END, :skip))"}},
    {TrialReused::kType,
     {R"(
      UPDATE trials SET state = 'done', ended = :time, samples_per_s = :samples_per_s, ci_low = :ci_low, ci_high = :ci_high,
                        flags = :flags, provenance = :provenance, cache = :cache, used = :used, reused_from = :reused_from,
                        result_run = 2
      WHERE id = :trial)",
      kAddMeasurements}},
    {StageOpened::kType, {R"(
      UPDATE stages SET opened = :time, gpus = :gpus, last_trial = :last_trial
      WHERE sweep_id = :sweep AND cluster = :cluster AND stage = :stage)"}},
    {StageDecided::kType, {R"(
      UPDATE stages SET decided = :time, decision = :decision
      WHERE sweep_id = :sweep AND cluster = :cluster AND stage = :stage AND decided IS NULL)"}},
    {JobPlanned::kType, {R"(
      INSERT INTO jobs (job, sweep_id, cluster, number, gpu, resources, walltime, gpu_count, partition, qos,
                        cut_by_budget, submission, submission_time)
      VALUES (:job, :sweep, :cluster, :number, :gpu, :resources, :walltime, :gpu_count, :partition, :qos,
              :cut_by_budget, 'unsent', :time))"}},
    {WorkAssigned::kType,
     {"INSERT INTO batches VALUES (:job, :batch, :trials)",
      "UPDATE jobs SET batches = :batch, closed = (:trials = '[]') WHERE job = :job",
      "UPDATE trials SET job = :job WHERE id IN (SELECT value FROM json_each(:trials))"}},
    {SubmissionChanged::kType, {R"(
      UPDATE jobs SET submission = :submission, submission_time = :time,
                      -- Why it was turned away still holds while it is offered again.
                      detail = coalesce(:detail, CASE :submission WHEN 'sending' THEN detail END),
                      sent = CASE :submission WHEN 'sending' THEN :time ELSE sent END,
                      first_deferred = coalesce(first_deferred, CASE WHEN :submission = 'unsent' THEN :time END),
                      scheduler_id = :scheduler_id, scheduler_cluster = :scheduler_cluster
      WHERE job = :job)"}},
    {AttemptObserved::kType, {R"(
      INSERT INTO attempts (job, attempt, state, reason, submitted, eligible, started, ended, node, partition, expected_start,
                            first_seen)
      VALUES (:job, :attempt, :state, :reason, :submitted, :eligible, :started, :ended, :node, :partition, :expected_start, :time)
      ON CONFLICT (job, attempt) DO UPDATE SET
        state = :state, reason = :reason, submitted = :submitted, eligible = :eligible, started = :started,
        ended = :ended, node = :node, partition = :partition, expected_start = :expected_start)"}},
    {JobWithdrawn::kType,
     {"UPDATE jobs SET withdrawal = :withdrawal, withdrawal_detail = :withdrawal_detail WHERE job = :job"}},
    {RetryAccepted::kType,
     {R"(
      UPDATE trials SET state = NULL, cause = NULL, job = NULL, result_job = NULL, result_attempt = NULL, ended = NULL,
                        samples_per_s = NULL, ci_low = NULL, ci_high = NULL, flags = NULL, provenance = NULL,
                        cache = NULL, used = NULL, result_run = 1,
                        strikes = '{}', after_job = :last_job, before_retry = failure.value
      FROM json_each(:trials) failure WHERE trials.id = failure.key)",
      "DELETE FROM measurements WHERE trial IN (SELECT key FROM json_each(:trials))",
      "DELETE FROM recordings WHERE trial IN (SELECT key FROM json_each(:trials))",
      R"(
      UPDATE stages SET retried = 1,
                        decided = CASE WHEN json_array_length(decision, '$.winners') > 0 THEN decided END,
                        decision = CASE WHEN json_array_length(decision, '$.winners') > 0 THEN decision END
      WHERE sweep_id = :sweep AND cluster = :cluster AND opened IS NOT NULL
        AND stage IN (SELECT stage FROM trials WHERE id IN (SELECT key FROM json_each(:trials))))",
      R"(
      UPDATE clusters SET retries = :request, state = 'running', message = NULL, finished = NULL
      WHERE sweep_id = :sweep AND cluster = :cluster)"}},
    {JobLeft::kType,
     {"UPDATE jobs SET left_queue = :time, outcome = :outcome, detail = :detail WHERE job = :job"}},
    {JobEnded::kType,
     {"UPDATE jobs SET ended = :time WHERE job = :job",
      R"(
      UPDATE trials SET strikes = json_set(strikes, '$.' || :setback, coalesce(json_extract(strikes, '$.' || :setback), 0) + 1)
      WHERE id IN (SELECT value FROM json_each(:blamed)))",
      "UPDATE trials SET job = NULL WHERE job = :job AND state IS NULL"}},
    {TrialsAbandoned::kType, {R"(
      UPDATE trials SET state = :state, cause = :cause, ended = :time
      WHERE id IN (SELECT value FROM json_each(:trials)) AND state IS NULL)"}},
    {CancelAccepted::kType, {R"(
      UPDATE clusters SET cancel_requested = :requested, state = 'running', message = NULL, finished = NULL
      WHERE sweep_id = :sweep AND cluster = :cluster)"}},
    {SchedulerError::kType, {R"(
      UPDATE clusters SET trouble = :message, trouble_since = CASE WHEN :message IS NOT NULL THEN coalesce(trouble_since, :time) END
      WHERE sweep_id = :sweep AND cluster = :cluster)"}},
    {Notice::kType, {"INSERT OR IGNORE INTO notices VALUES (:sweep, :cluster, :text, :time)"}},
    {ClusterFinished::kType, {R"(
      UPDATE clusters SET state = :state, message = :message, finished = :time WHERE sweep_id = :sweep AND cluster = :cluster)"}},

    {AttemptStarted::kType,
     {R"(
      INSERT INTO attempts (job, attempt, scheduler_id, runner_started) VALUES (:job, :attempt, :scheduler_id, :began)
      ON CONFLICT (job, attempt) DO UPDATE SET scheduler_id = :scheduler_id, runner_started = :began)",
      "INSERT INTO provenance VALUES (:job, :attempt, :provenance)"}},
    {DataStaged::kType, {"UPDATE attempts SET staging_s = :seconds WHERE job = :job AND attempt = :attempt"}},
    {TrialStarted::kType, {R"(
      INSERT INTO runs (trial, job, attempt, run, started, log_begin) VALUES (:trial, :job, :attempt, :run, :time, :log_begin))"}},
    {TrialEnded::kType,
     {"UPDATE runs SET ended = :time, log_end = :log_end WHERE (trial, job, attempt, run) = (:trial, :job, "
      ":attempt, :run)",
      "UPDATE attempts SET more_to_come = :more_to_come WHERE job = :job AND attempt = :attempt"}},
    {TrialsUnused::kType, {R"(
      UPDATE trials SET state = 'unused' WHERE id IN (SELECT value FROM json_each(:trials)) AND result_job IS NULL)"}},
    {AttemptEnded::kType,
     {"UPDATE attempts SET runner_ended = :time, departure = :departure WHERE job = :job AND attempt = "
      ":attempt"}},
};

void take_revision(Database& database, const Json& record, const std::string& condition = "") {
  if (record.value("revision", Json()).is_null()) return;
  Json values = record.at("revision");
  values["trial"] = record.at("trial");
  database.execute(R"(
      UPDATE trials SET swept = :swept, params = :params, env = :env, blank = 0,
                        resources = json_set(resources, '$.cpus', :cpus, '$.mem', :mem)
      WHERE id = :trial)" +
                       condition,
                   values);
}

// A trial has one result: that of its last run, and should a job that was given up for lost report after all,
// the earliest of those.
void take_result(Database& database, const Json& record) {
  if (record.at("run") > 1 && !replaces_first_result(record.at("state"))) {
    database.execute(
        "UPDATE trials SET flags = json_insert(flags, '$[#]', 'second_run_failed') WHERE id = :trial",
        record);
    return;
  }
  const int taken = database.execute(R"(
      UPDATE trials SET state = :state, cause = :cause, result_job = :job, result_attempt = :attempt, ended = :time,
                        samples_per_s = :samples_per_s, ci_low = :ci_low, ci_high = :ci_high, flags = :flags,
                        provenance = :provenance, cache = :cache, used = :used, result_run = :run
      WHERE id = :trial AND (result_job IS NULL OR (-:run, :time) < (-result_run, ended))
        AND after_job < (SELECT number FROM jobs WHERE job = :job))",
                                     record);
  if (taken == 0) return;
  take_revision(database, record);
  database.execute("DELETE FROM measurements WHERE trial = :trial", record);
  database.execute(kAddMeasurements, record);
  database.execute(
      "INSERT OR REPLACE INTO recordings VALUES (:trial, :telemetry, :profile, :ranks, :collectives)",
      record);
}

}  // namespace

void add_sweep(Database& database, const spec::Sweep& sweep) {
  Json values = sweep;
  database.execute(
      "INSERT INTO sweeps VALUES (:id, :name, :file, :submitted, :trawl_version, :imported_from)", values);
  for (std::size_t position = 0; position < sweep.clusters.size(); ++position) {
    const spec::Site& site = sweep.clusters[position].site;
    values = {{"sweep", sweep.id},
              {"cluster", site.name},
              {"position", position},
              {"scheduler", site.scheduler},
              {"fingerprint", sweep.clusters[position].fingerprint}};
    database.execute(
        "INSERT INTO clusters (sweep_id, cluster, position, scheduler, fingerprint) "
        "VALUES (:sweep, :cluster, :position, :scheduler, :fingerprint)",
        values);
    for (std::size_t number = 0; number < sweep.stages.size(); ++number) {
      const spec::Stage& stage = sweep.stages[number];
      values.update(
          {{"stage", number}, {"name", stage.name}, {"mode", stage.mode}, {"baseline", stage.baseline}});
      database.execute(
          "INSERT INTO stages (sweep_id, cluster, stage, name, mode, baseline) VALUES (:sweep, :cluster, "
          ":stage, :name, :mode, :baseline)",
          values);
    }
  }
}

void remove_sweep(Database& database, const std::string& id) {
  const Json values = {{"sweep", id}};
  for (const char* table : {"measurements", "runs", "recordings"}) {
    database.execute(
        fmt::format("DELETE FROM {} WHERE trial IN (SELECT id FROM trials WHERE sweep_id = :sweep)", table),
        values);
  }
  for (const char* table : {"batches", "attempts", "provenance"}) {
    database.execute(
        fmt::format("DELETE FROM {} WHERE job IN (SELECT job FROM jobs WHERE sweep_id = :sweep)", table),
        values);
  }
  for (const char* table : {"trials", "tallies", "jobs", "stages", "notices", "clusters", "journals"}) {
    database.execute(fmt::format("DELETE FROM {} WHERE sweep_id = :sweep", table), values);
  }
  database.execute("DELETE FROM sweeps WHERE id = :sweep", values);
}

bool apply_record(Database& database, const ClusterKey& key, Json record) {
  const std::string type = record.at("type");
  if (type == AttemptStarted::kType && !database.has_any("SELECT 1 FROM jobs WHERE job = :job", record))
    return false;
  if (type == TrialStarted::kType && !database.has_any("SELECT 1 FROM trials WHERE id = :trial", record))
    return false;
  // Through the struct, so that readers find a default for every field that the record lacks.
  if (type == StageDecided::kType) record["decision"] = record.get<StageDecided>();
  record["sweep"] = key.sweep;
  record["cluster"] = key.cluster;
  // A record that changes what others mean comes with a new journal format, so unknown ones are safe to pass.
  if (const auto statements = kStatements.find(type); statements != kStatements.end()) {
    for (const auto& sql : statements->second) database.execute(sql, record);
  }
  if (type == TrialStarted::kType) take_revision(database, record, " AND state IS NULL");
  if (type == TrialEnded::kType) take_result(database, record);
  return true;
}

}  // namespace trawl::store
