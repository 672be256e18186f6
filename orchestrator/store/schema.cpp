#include "orchestrator/store/schema.h"

#include <fmt/format.h>

#include "common/error.h"

namespace trawl::store {
namespace {

// The views are public (docs/reference/store.md). Times are seconds since 1970.
constexpr const char* kFirstSchema = R"(
CREATE TABLE sweeps (
  id TEXT PRIMARY KEY, name TEXT NOT NULL, file TEXT, submitted REAL NOT NULL, trawl_version TEXT,
  imported_from TEXT);

-- How much of each journal is in this database.
CREATE TABLE journals (
  sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, name TEXT NOT NULL, taken INTEGER NOT NULL,
  PRIMARY KEY (sweep_id, cluster, name));

CREATE TABLE clusters (
  sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, position INTEGER NOT NULL, scheduler TEXT NOT NULL,
  state TEXT NOT NULL DEFAULT 'running', message TEXT, finished REAL, cancel_requested REAL,
  trouble TEXT, trouble_since REAL, retries INTEGER NOT NULL DEFAULT 0, fingerprint TEXT,
  PRIMARY KEY (sweep_id, cluster));

CREATE TABLE notices (
  sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, text TEXT NOT NULL, time REAL,
  PRIMARY KEY (sweep_id, cluster, text));

CREATE TABLE stages (
  sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, stage INTEGER NOT NULL, name TEXT NOT NULL, mode TEXT NOT NULL,
  baseline INTEGER NOT NULL, opened REAL, gpus TEXT, last_trial INTEGER, decided REAL, decision TEXT,
  retried INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (sweep_id, cluster, stage));

CREATE TABLE jobs (
  job TEXT PRIMARY KEY, sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, number INTEGER NOT NULL,
  gpu TEXT NOT NULL, resources TEXT NOT NULL, walltime REAL, cut_by_budget INTEGER,
  gpu_count INTEGER NOT NULL, partition TEXT, qos TEXT, withdrawal TEXT, withdrawal_detail TEXT,
  submission TEXT NOT NULL, submission_time REAL NOT NULL, sent REAL, first_deferred REAL,
  scheduler_id TEXT, scheduler_cluster TEXT,
  batches INTEGER NOT NULL DEFAULT 0, closed INTEGER NOT NULL DEFAULT 0,
  left_queue REAL, outcome TEXT, detail TEXT, ended REAL);
CREATE INDEX jobs_by_sweep ON jobs (sweep_id, cluster, number);

CREATE TABLE batches (
  job TEXT NOT NULL, batch INTEGER NOT NULL, trials TEXT NOT NULL, PRIMARY KEY (job, batch));

-- From state to first_seen as the scheduler tells it; the rest as the runner does.
CREATE TABLE attempts (
  job TEXT NOT NULL, attempt INTEGER NOT NULL,
  state TEXT, reason TEXT, submitted REAL, eligible REAL, started REAL, ended REAL, node TEXT, partition TEXT,
  expected_start REAL, first_seen REAL,
  scheduler_id TEXT, runner_started REAL, runner_ended REAL, departure TEXT, staging_s REAL, more_to_come INTEGER,
  PRIMARY KEY (job, attempt));

CREATE TABLE provenance (
  job TEXT NOT NULL, attempt INTEGER NOT NULL, facts TEXT NOT NULL, PRIMARY KEY (job, attempt));

-- state is NULL until the trial is over. job is the job that has it now; result_job measured it.
-- One that an adaptive search never came to need is 'unused', and is shown nowhere.
CREATE TABLE trials (
  id TEXT PRIMARY KEY, sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, stage INTEGER NOT NULL,
  number INTEGER NOT NULL, configuration INTEGER NOT NULL, repeat INTEGER NOT NULL, gpu TEXT NOT NULL,
  swept TEXT NOT NULL, params TEXT NOT NULL, resources TEXT NOT NULL, env TEXT NOT NULL, timeout REAL NOT NULL,
  job TEXT, strikes TEXT NOT NULL DEFAULT '{}', after_job INTEGER NOT NULL DEFAULT 0,
  state TEXT, cause TEXT, before_retry TEXT, result_job TEXT, result_attempt INTEGER, ended REAL,
  samples_per_s REAL, ci_low REAL, ci_high REAL, flags TEXT, provenance TEXT,
  blank INTEGER NOT NULL, result_run INTEGER NOT NULL DEFAULT 1, cache TEXT, used TEXT, reused_from TEXT);
CREATE INDEX trials_in_order ON trials (sweep_id, cluster, number);
CREATE INDEX trials_by_state ON trials (sweep_id, cluster, stage, state, job);
CREATE INDEX trials_by_job ON trials (job, state);
-- So that `status` finds badly placed trials without reading the others.
CREATE INDEX trials_badly_placed ON trials (sweep_id, cluster, stage)
  WHERE flags GLOB '*_gpu"*' OR flags GLOB '*"straggler"*';
CREATE INDEX failures_by_cause ON trials (sweep_id, cluster, stage, state, coalesce(cause, ''), number)
  WHERE state IN ('failed', 'oom', 'timeout');

-- How many trials are in each state, so that `status` need not count them. '' stands for NULL.
CREATE TABLE tallies (
  sweep_id TEXT NOT NULL, cluster TEXT NOT NULL, stage INTEGER NOT NULL, state TEXT NOT NULL, cause TEXT NOT NULL,
  trials INTEGER NOT NULL, PRIMARY KEY (sweep_id, cluster, stage, state, cause)) WITHOUT ROWID;
CREATE TRIGGER tally_new_trial AFTER INSERT ON trials BEGIN
  INSERT INTO tallies VALUES (new.sweep_id, new.cluster, new.stage, coalesce(new.state, ''), coalesce(new.cause, ''), 1)
  ON CONFLICT (sweep_id, cluster, stage, state, cause) DO UPDATE SET trials = trials + 1;
END;
CREATE TRIGGER tally_changed_trial AFTER UPDATE OF state, cause ON trials BEGIN
  INSERT INTO tallies VALUES (old.sweep_id, old.cluster, old.stage, coalesce(old.state, ''), coalesce(old.cause, ''), -1),
                             (new.sweep_id, new.cluster, new.stage, coalesce(new.state, ''), coalesce(new.cause, ''), 1)
  ON CONFLICT (sweep_id, cluster, stage, state, cause) DO UPDATE SET trials = trials + excluded.trials;
END;

-- Each time that a trial was started, interrupted runs included.
CREATE TABLE runs (
  trial TEXT NOT NULL, job TEXT NOT NULL, attempt INTEGER NOT NULL, run INTEGER NOT NULL,
  started REAL NOT NULL, ended REAL, log_begin INTEGER NOT NULL, log_end INTEGER,
  PRIMARY KEY (trial, job, attempt, run)) WITHOUT ROWID;
CREATE INDEX runs_by_attempt ON runs (job, attempt, ended);

CREATE TABLE measurements (
  trial TEXT NOT NULL, name TEXT NOT NULL, value REAL, PRIMARY KEY (trial, name)) WITHOUT ROWID;

-- What is too large to be read with every trial.
CREATE TABLE recordings (trial TEXT PRIMARY KEY, series TEXT, profile TEXT, ranks TEXT, collectives TEXT);

CREATE VIEW telemetry AS
SELECT trial, json_extract(value, '$.seconds') AS seconds, json_extract(value, '$.cpu_cores') AS cpu_cores,
       json_extract(value, '$.ram') AS ram, json_extract(value, '$.storage_bytes_per_s') AS storage_bytes_per_s
FROM recordings, json_each(series);

CREATE VIEW gpu_telemetry AS
SELECT trial, json_extract(point.value, '$.seconds') AS seconds, card.key AS gpu,
       json_extract(card.value, '$.utilization') AS utilization, json_extract(card.value, '$.memory') AS memory,
       json_extract(card.value, '$.power_w') AS power_w, json_extract(card.value, '$.throttled') AS throttled
FROM recordings, json_each(series) point, json_each(point.value, '$.gpus') card;

CREATE VIEW operators AS
SELECT trial, key + 1 AS rank, json_extract(value, '$.name') AS name, json_extract(value, '$.calls') AS calls,
       json_extract(value, '$.self_cpu_s') AS self_cpu_s, json_extract(value, '$.cpu_s') AS cpu_s,
       json_extract(value, '$.self_device_s') AS self_device_s
FROM recordings, json_each(profile, '$.operators');

CREATE VIEW ranks AS
SELECT t.id AS trial, json_extract(value, '$.rank') AS rank, json_extract(value, '$.node') AS node,
       json_extract(value, '$.gpu_uuid') AS gpu_uuid, json_extract(value, '$.steps') AS steps,
       json_extract(value, '$.samples_per_s') AS samples_per_s, json_extract(value, '$.step_s') AS step_s,
       json_extract(value, '$.compute_s') AS compute_s, json_extract(value, '$.waiting_s') AS waiting_s,
       json_extract(value, '$.data_wait_s') AS data_wait_s, json_extract(value, '$.communication_s') AS communication_s,
       json_extract(value, '$.exposed_s') AS exposed_s, json_extract(value, '$.straggler') AS straggler,
       json_extract(value, '$.cpus') AS cpus, json_extract(value, '$.cpu_cores') AS cpu_cores,
       json_extract(value, '$.ram_peak') AS ram_peak, json_extract(value, '$.gpu_utilization') AS gpu_utilization,
       json_extract(value, '$.gpu_memory_used') AS gpu_memory_used, json_extract(value, '$.mpi_s') AS mpi_s,
       json_extract(value, '$.mpi_elapsed_s') AS mpi_elapsed_s
FROM trials t JOIN recordings r ON r.trial = coalesce(t.reused_from, t.id), json_each(r.ranks);

CREATE VIEW collectives AS
SELECT t.id AS trial, json_extract(value, '$.rank') AS rank, json_extract(value, '$.source') AS source,
       json_extract(value, '$.name') AS name, json_extract(value, '$.message_bytes') AS message_bytes,
       json_extract(value, '$.calls') AS calls, json_extract(value, '$.bytes') AS bytes,
       json_extract(value, '$.seconds') AS seconds, json_extract(value, '$.steps') AS steps
FROM trials t JOIN recordings r ON r.trial = coalesce(t.reused_from, t.id), json_each(r.collectives);

CREATE VIEW waits AS
SELECT *, max(0, eligible - submitted) AS blocked_s, max(0, started - eligible) AS wait_s, ended - started AS run_s,
       CASE WHEN started IS NULL THEN max(0, ended - eligible) END AS wait_at_least_s
FROM (
  SELECT j.sweep_id, j.cluster, j.gpu, j.job, j.scheduler_id AS job_id, a.attempt, a.partition, a.node, j.walltime AS walltime_s,
         j.gpu_count, coalesce(json_extract(j.resources, '$.nodes'), 1) AS nodes, a.staging_s,
         coalesce(a.submitted, CASE a.attempt WHEN 1 THEN j.sent END) AS submitted,
         CASE WHEN a.submitted IS NOT NULL THEN a.eligible WHEN a.attempt = 1 THEN j.sent END AS eligible,
         coalesce(a.started, a.runner_started) AS started,
         coalesce(a.ended, a.runner_ended, CASE WHEN coalesce(a.started, a.runner_started) IS NULL THEN j.left_queue END) AS ended,
         CASE WHEN a.submitted IS NOT NULL AND (a.started IS NOT NULL OR a.runner_started IS NULL)
              THEN 'scheduler' ELSE 'job' END AS source
  FROM attempts a JOIN jobs j USING (job));

CREATE VIEW running_trials AS
SELECT r.trial, r.job, r.attempt, r.started, j.sweep_id, j.cluster
FROM jobs j CROSS JOIN attempts a USING (job) CROSS JOIN runs r USING (job, attempt)
WHERE j.left_queue IS NULL AND a.departure IS NULL AND r.ended IS NULL
  AND a.attempt = (SELECT max(attempt) FROM attempts WHERE job = j.job);

CREATE VIEW results AS
SELECT t.id AS trial_id, t.sweep_id, w.name AS sweep, s.name AS stage, s.mode, s.baseline, t.cluster, t.gpu,
       t.number, t.repeat, coalesce(json_patch(nullif(t.used, '{}'), t.params), t.params) AS params, t.resources, t.env,
       CASE WHEN t.state IS NOT NULL THEN t.state
            WHEN EXISTS (SELECT 1 FROM running_trials r WHERE r.job = t.job AND r.trial = t.id) THEN 'running'
            ELSE 'pending' END AS state,
       t.cause || CASE WHEN t.state = 'cancelled' THEN coalesce('; before its retry, ' || t.before_retry, '') ELSE '' END AS cause,
       t.samples_per_s, t.ci_low, t.ci_high, coalesce(t.flags, '[]') AS flags,
       j.job, j.scheduler_id AS job_id, t.result_attempt AS attempt,
       (SELECT wait_s FROM waits WHERE job = t.result_job AND attempt = t.result_attempt) AS wait_s,
       t.ended, t.cache, t.reused_from, w.imported_from,
       coalesce((SELECT json_patch(facts, coalesce(t.provenance, '{}')) FROM provenance
                 WHERE job = t.result_job AND attempt = t.result_attempt), t.provenance) AS provenance
FROM trials t
JOIN sweeps w ON w.id = t.sweep_id
JOIN stages s ON (s.sweep_id, s.cluster, s.stage) = (t.sweep_id, t.cluster, t.stage)
LEFT JOIN jobs j ON j.job = coalesce(t.result_job, t.job)
WHERE t.state IS NOT 'unused';

CREATE VIEW winners AS
SELECT s.sweep_id, s.cluster, s.name AS stage, s.mode, json_extract(w.value, '$.gpu') AS gpu,
       json_extract(w.value, '$.trial') AS trial_id, json_extract(w.value, '$.chosen') AS chosen,
       json_extract(w.value, '$.samples_per_s') AS samples_per_s, json_extract(w.value, '$.ties') AS ties
FROM stages s, json_each(s.decision, '$.winners') w;
)";

}  // namespace

const Strings& migrations() {
  static const Strings steps = {kFirstSchema};
  return steps;
}

bool has_current_schema(const Database& database, const Strings& steps) {
  const int version = database.schema_version();
  if (version > std::ssize(steps)) {
    throw Failure(
        fmt::format("the store is from a newer trawl (schema {}, and this one knows {}); use that version",
                    version, steps.size()));
  }
  return version == std::ssize(steps);
}

void migrate(Database& database, const Strings& steps) {
  if (has_current_schema(database, steps)) return;
  database.transaction([&] {
    // Another process may have got here first.
    if (has_current_schema(database, steps)) return;
    for (auto step = steps.begin() + database.schema_version(); step != steps.end(); ++step)
      database.execute_script(*step);
    database.execute_script(fmt::format("PRAGMA user_version = {}", steps.size()));
  });
}

}  // namespace trawl::store
