#include "orchestrator/store/imported.h"

#include "common/error.h"
#include "orchestrator/store/schema.h"

namespace trawl::store {
namespace {

const Strings kImportedJobStatements = {R"(
    INSERT OR IGNORE INTO jobs (job, sweep_id, cluster, number, gpu, resources, gpu_count, submission, submission_time,
                                scheduler_id)
    VALUES (:job, :sweep, :cluster, :number, :gpu, :resources,
            (:gpu != 'cpu') * coalesce(json_extract(:resources, '$.nodes'), 1)
                            * coalesce(json_extract(:resources, '$.gpus_per_node'), 1),
            'accepted', coalesce(:ended, 0), :job_id))",
                                        // A row tells how long its job waited, but not when. The start of its
                                        // first trial stands in for the job's.
                                        R"(
    INSERT INTO attempts (job, attempt, submitted, eligible, started, node)
    SELECT :job, :attempt, start - :wait_s, start - :wait_s, start, json_extract(:provenance, '$.host')
    FROM (SELECT coalesce(:ended, 0) - coalesce(json_extract(:measurements, '$.wall_s'), 0) AS start)
    WHERE :attempt IS NOT NULL
    ON CONFLICT (job, attempt) DO UPDATE SET submitted = excluded.submitted, eligible = excluded.eligible,
                                             started = excluded.started
    WHERE started IS NULL AND runner_started IS NULL)",
                                        R"(
    UPDATE attempts SET ended = max(coalesce(ended, 0), :ended) WHERE job = :job AND attempt = :attempt)"};

const Strings kImportedTrialStatements = {
    R"(
    INSERT OR IGNORE INTO trials (id, sweep_id, cluster, stage, number, configuration, repeat, gpu, swept, params,
                                  resources, env, timeout, blank)
    SELECT :trial, :sweep, :cluster, stage, :number, :configuration, :repeat, :gpu, :swept, :params, :resources, :env, 0, 0
    FROM stages WHERE sweep_id = :sweep AND cluster = :cluster AND name = :stage)",
    R"(
    UPDATE trials SET swept = :swept, params = :params, resources = :resources, env = :env, used = NULL, blank = 0,
                      state = nullif(:state, 'pending'), cause = :cause, ended = :ended, job = :job,
                      result_job = CASE WHEN :attempt IS NOT NULL THEN :job END, result_attempt = :attempt,
                      samples_per_s = :samples_per_s, ci_low = :ci_low, ci_high = :ci_high,
                      flags = :flags, provenance = :provenance, cache = :cache,
                      reused_from = :reused_from
    WHERE id = :trial)",
    "DELETE FROM measurements WHERE trial = :trial",
    "INSERT INTO measurements SELECT :trial, key, value FROM json_each(:measurements)",
    "INSERT OR REPLACE INTO recordings (trial, profile) SELECT :trial, :profile WHERE :profile IS NOT NULL",
    // So that `best` counts a result which the decision did not.
    R"(
    UPDATE stages SET retried = 1 WHERE sweep_id = :sweep AND cluster = :cluster AND name = :stage AND decided IS NOT NULL)"};

}  // namespace

void apply_imported_trial(Database& database, const ClusterKey& key, Json record) {
  record.update(Json(key));
  std::optional<Interval> interval;
  read_field(record, "ci95", interval);
  if (interval) record.update({{"ci_low", interval->low}, {"ci_high", interval->high}});
  if (!record["job"].is_null()) {
    for (const auto& sql : kImportedJobStatements) database.execute(sql, record);
  }
  for (const auto& sql : kImportedTrialStatements) database.execute(sql, record);
}

Strings list_open_jobs(const Database& database, const ClusterKey& key) {
  return database.texts(
      "SELECT job FROM jobs WHERE sweep_id = :sweep AND cluster = :cluster AND left_queue IS NULL ORDER BY "
      "job",
      key);
}

TrialEnds list_trial_ends(const Database& database, const std::string& sweep) {
  TrialEnds ends;
  database.each(R"(
      SELECT id, CASE WHEN state IS NOT NULL THEN coalesce(ended, 0) END AS ended FROM trials
      WHERE sweep_id = :sweep AND state IS NOT 'unused')",
                {{"sweep", sweep}},
                [&](const Row& row) { ends[row.as<std::string>()] = row.get<double>("ended"); });
  return ends;
}

Database copy_foreign_database(const fs::path& file) {
  const Database original = Database::open_immutable(file);
  if (original.schema_version() == 0) throw Failure("it is not a database of trawl's");
  has_current_schema(original);
  Database copy = original.scratch_copy();
  if (copy.one<std::string>("PRAGMA quick_check(1)") != "ok") throw Failure("the database is damaged");
  migrate(copy);
  return copy;
}

}  // namespace trawl::store
