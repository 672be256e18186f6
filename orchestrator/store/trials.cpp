#include "orchestrator/store/trials.h"

namespace trawl::store {

namespace {

const std::string kTrialsInFull = R"(
    SELECT r.*, t.id, t.swept, t.params, t.used, t.blank, t.timeout, t.configuration, t.result_run AS run,
           t.result_job IS NOT NULL AS ran, (SELECT profile FROM recordings WHERE trial = t.id) AS profile,
           (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements
    FROM results r JOIN trials t ON t.id = r.trial_id )";
void each_cluster(const Database& database, const std::string& sweep, const std::string& sql,
                  const std::function<void(const Row&)>& visit) {
  for (const auto& cluster : database.texts(
           "SELECT cluster FROM clusters WHERE sweep_id = :sweep ORDER BY position", {{"sweep", sweep}}))
    database.each(sql, ClusterKey{sweep, cluster}, visit);
}

}  // namespace

Json Trial::params_as_run() const {
  if (!used.is_object() || used.empty()) return params;
  Json all = used;
  all.merge_patch(params);
  return all;
}

void to_json(Json& row, const Trial& trial) {
  write_fields(row, trial);
  for (const char* internal :
       {"id", "ci_low", "ci_high", "used", "run", "number", "configuration", "timeout", "blank", "ran"})
    row.erase(internal);
  row.update({{"trial_id", trial.id},
              {"params", trial.params_as_run()},
              {"ci95", json_or_null(interval_of(trial.rate))}});
}

void from_json(const Json& row, Trial& trial) {
  read_fields(row, trial);
  read_field(row, "trial_id", trial.id);
  if (trial.rate) read_field(row, "ci95", trial.rate->interval);
}

void each_trial(const Database& database, const std::string& sweep, const TrialVisitor& visit) {
  each_cluster(database, sweep,
               kTrialsInFull + "WHERE r.sweep_id = :sweep AND r.cluster = :cluster ORDER BY r.number",
               [&](const Row& row) { visit(row.as<Trial>()); });
}

std::optional<Trial> find_trial(const Database& database, const std::string& id) {
  return database.one<Trial>(kTrialsInFull + "WHERE r.trial_id = :trial", {{"trial", id}});
}

std::vector<Trial> load_outcomes(const Database& database, const ClusterKey& key, int stage,
                                 const std::string& condition) {
  std::vector<Trial> outcomes;
  database.each(R"(
      SELECT id, gpu, configuration, swept, params, resources, env, state, cause, samples_per_s, ci_low, ci_high, cache,
             (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements,
             result_job IS NOT NULL AS ran, reused_from, number, timeout, flags, result_run AS run, used, provenance
      FROM trials t WHERE sweep_id = :sweep AND cluster = :cluster AND stage = :stage AND )" +
                    condition,
                {{"sweep", key.sweep}, {"cluster", key.cluster}, {"stage", stage}}, [&](const Row& row) {
                  Trial& trial = outcomes.emplace_back(row.as<Trial>());
                  trial.facts = ProgramFacts::in(std::exchange(trial.provenance, nullptr));
                });
  return outcomes;
}

std::vector<FailedTrial> load_failures(const Database& database, const ClusterKey& key) {
  return database.all<FailedTrial>(R"(
      SELECT id, stage, state, cause FROM trials
      WHERE sweep_id = :sweep AND cluster = :cluster AND state IN ('failed', 'oom', 'timeout', 'cancelled'))",
                                   key);
}

std::vector<FailedTrial> load_unused_for_failures(const Database& database, const ClusterKey& key) {
  return database.all<FailedTrial>(R"(
      SELECT id, stage FROM trials WHERE sweep_id = :sweep AND cluster = :cluster AND state = 'unused' AND (stage, gpu) NOT IN (
        SELECT stage, gpu FROM trials WHERE sweep_id = :sweep AND cluster = :cluster AND state IN ('done', 'skipped')))",
                                   key);
}

RunNoise load_noise(const Database& database, const ClusterKey& key, Mode mode) {
  RunNoise noise;
  database.each(R"(
      SELECT (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements
      FROM stages s CROSS JOIN trials t USING (sweep_id, cluster, stage)
      WHERE s.sweep_id = :sweep AND s.cluster = :cluster AND s.mode = :mode AND t.state = 'done' AND t.result_run > 1
      ORDER BY t.number)",
                {{"sweep", key.sweep}, {"cluster", key.cluster}, {"mode", mode}},
                [&](const Row& row) { noise.add(RunSummary::in(row.as<TrialResult>().measurements)); });
  return noise;
}

int count_nodes(const Database& database, const std::string& trial) {
  return database
      .one<int>(R"(
      SELECT max(1, count(DISTINCT a.node))
      FROM trials one CROSS JOIN trials t USING (sweep_id, cluster, stage, configuration)
      CROSS JOIN runs r ON r.trial = t.id CROSS JOIN attempts a ON (a.job, a.attempt) = (r.job, r.attempt)
      WHERE one.id = :trial AND r.ended IS NOT NULL)",
                {{"trial", trial}})
      .value_or(1);
}

Strings list_late_gpus(const Database& database, const ClusterKey& key) {
  return database.texts(R"(
      SELECT DISTINCT late.value FROM stages s, json_each(s.decision, '$.late') late
      WHERE s.sweep_id = :sweep AND s.cluster = :cluster AND EXISTS (
        SELECT 1 FROM trials t WHERE (t.sweep_id, t.cluster, t.stage, t.gpu) = (s.sweep_id, s.cluster, s.stage, late.value)
          AND t.state IS NULL)
      ORDER BY 1)",
                        key);
}

bool has_any_result(const Database& database, const ClusterKey& key) {
  return database.has_any(R"(
      SELECT 1 FROM tallies WHERE sweep_id = :sweep AND cluster = :cluster AND state = 'done' AND trials > 0 LIMIT 1)",
                          key);
}

bool has_twin_beside(const Database& database, const std::string& trial, const std::string& other) {
  return database.has_any(R"(
      SELECT 1 FROM trials t, trials o, trials twin
      WHERE t.id = :trial AND o.id = :other
        AND (twin.sweep_id, twin.cluster, twin.stage, twin.state) = (o.sweep_id, o.cluster, o.stage, 'done')
        AND (twin.gpu, twin.params, twin.env, json(twin.resources)) = (t.gpu, t.params, t.env, json(t.resources)) LIMIT 1)",
                          {{"trial", trial}, {"other", other}});
}

void each_reusable(const Database& database, const ClusterKey& key,
                   const std::function<void(const TrialPlanned&, const TrialReused&)>& visit) {
  database.each(R"(
      SELECT t.stage, t.repeat, t.gpu, t.params, t.resources, t.env, coalesce(t.reused_from, t.id) AS reused_from,
             t.samples_per_s, t.ci_low, t.ci_high, t.flags, t.cache, t.used, r.provenance,
             (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements
      FROM trials t JOIN results r ON r.trial_id = t.id
      WHERE t.sweep_id = :sweep AND t.cluster = :cluster AND t.state = 'done' ORDER BY t.number)",
                key, [&](const Row& row) { visit(row.as<TrialPlanned>(), row.as<TrialReused>()); });
}

std::vector<TrialRun> list_runs(const Database& database, const std::string& trial) {
  return database.all<TrialRun>("SELECT * FROM runs WHERE trial = :trial ORDER BY started",
                                {{"trial", trial}});
}

ResultTelemetry find_result_telemetry(const Database& database, const std::string& trial) {
  return database
      .one<ResultTelemetry>(R"(
      SELECT (SELECT started FROM runs
              WHERE (trial, job, attempt, run) = (t.id, t.result_job, t.result_attempt, t.result_run)) AS started,
             (SELECT series FROM recordings WHERE trial = t.id) AS points
      FROM trials t WHERE id = :trial)",
                            {{"trial", trial}})
      .value_or(ResultTelemetry{});
}

void each_detail(const Database& database, const std::string& view, const std::string& sweep,
                 const std::function<void(const Json&)>& visit) {
  const std::string sql = fmt::format(R"(
      SELECT s.name AS stage, s.mode, t.cluster, t.gpu, t.swept, t.id AS trial_id, v.*
      FROM trials t CROSS JOIN stages s USING (sweep_id, cluster, stage) CROSS JOIN {} v ON v.trial = t.id
      WHERE t.sweep_id = :sweep AND t.cluster = :cluster ORDER BY t.number)",
                                      view);
  each_cluster(database, sweep, sql, [&](const Row& row) {
    Json detail = row.as_object();
    write_field(detail, "configuration", describe_settings(json_or_null(row.get<Settings>("swept"))));
    if (view == "ranks") write_field(detail, "straggler", row.get<bool>("straggler").value_or(false));
    for (const char* internal : {"trial", "swept"}) detail.erase(internal);
    visit(detail);
  });
}

Strings detail_columns(const Database& database, const std::string& view) {
  Strings names =
      database.texts("SELECT name FROM pragma_table_info(:view) WHERE name != 'trial'", {{"view", view}});
  names.insert(names.begin(), {"trial_id", "stage", "mode", "cluster", "gpu", "configuration"});
  return names;
}

}  // namespace trawl::store
