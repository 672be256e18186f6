#include "orchestrator/store/queries.h"

#include <fmt/format.h>

#include "common/error.h"

namespace trawl::store {
namespace {

const std::string kResults = R"(
    SELECT r.*, t.swept, t.params AS planned_params, t.blank, t.timeout,
           (SELECT profile FROM recordings WHERE trial = t.id) AS profile,
           (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements
    FROM results r JOIN trials t ON t.id = r.trial_id )";

// For "resnet~1".
std::optional<std::string> find_earlier_sweep(const Database& database, const std::string& text) {
  const std::size_t tilde = text.rfind('~');
  const std::string digits = tilde == std::string::npos ? "" : text.substr(tilde + 1);
  if (digits.empty() || digits.size() > 6 || digits.find_first_not_of("0123456789") != std::string::npos)
    return std::nullopt;
  const Row row = database.one(R"(
      SELECT id FROM sweeps WHERE name = :name AND imported_from IS NULL ORDER BY submitted DESC LIMIT 1 OFFSET :back)",
                               {{"name", text.substr(0, tilde)}, {"back", std::stoi(digits)}});
  if (row.is_null()) {
    throw BadInput(
        fmt::format("there is no sweep '{}' in this store: fewer than {} of your own are named '{}'", text,
                    std::stoi(digits) + 1, text.substr(0, tilde)));
  }
  return row["id"].get<std::string>();
}

}  // namespace

std::string find_sweep(const Database& database, const std::optional<std::string>& name) {
  Json values;
  write_field(values, "name", name);
  const Rows found = database.all(R"(
      SELECT id, CASE WHEN :name IS NULL THEN imported_from IS NULL ELSE :name IN (id, name) END AS exact FROM sweeps
      WHERE exact OR (length(:name) >= 3 AND substr(id, 1, length(:name)) = :name)
      ORDER BY exact DESC, imported_from IS NULL DESC, submitted DESC LIMIT 2)",
                                  values);
  if (found.size() == 1 || (!found.empty() && found[0]["exact"] == 1)) return found[0]["id"];
  if (!found.empty())
    throw BadInput(fmt::format("several sweeps' ids start with '{}'; give more of it", *name));
  if (const auto earlier = find_earlier_sweep(database, name.value_or(""))) return *earlier;
  const Strings names =
      database.texts("SELECT name FROM sweeps GROUP BY name ORDER BY max(submitted) DESC LIMIT 20");
  if (!name && !names.empty())
    throw BadInput("this store has only imported sweeps; name one: " + join(names));
  throw BadInput(name ? fmt::format("there is no sweep '{}' in this store; {}", *name, suggest(*name, names))
                      : "there are no sweeps in this store");
}

void each_result(const Database& database, const std::string& sweep,
                 const std::function<void(const Row&)>& visit) {
  for (const Row& cluster : list_clusters(database, sweep)) {
    database.each(kResults + "WHERE r.sweep_id = :sweep_id AND r.cluster = :cluster ORDER BY r.number",
                  cluster, visit);
  }
}

void each_detail(const Database& database, const std::string& view, const std::string& sweep,
                 const std::function<void(const Row&)>& visit) {
  const std::string sql = fmt::format(R"(
      SELECT s.name AS stage, s.mode, t.cluster, t.gpu, t.swept, v.*
      FROM trials t CROSS JOIN stages s USING (sweep_id, cluster, stage) CROSS JOIN {} v ON v.trial = t.id
      WHERE t.sweep_id = :sweep_id AND t.cluster = :cluster ORDER BY t.number)",
                                      view);
  for (const Row& cluster : list_clusters(database, sweep)) database.each(sql, cluster, visit);
}

Strings list_columns(const Database& database, const std::string& view) {
  return database.texts("SELECT name FROM pragma_table_info(:view)", {{"view", view}});
}

Row find_result(const Database& database, const std::string& trial) {
  return database.one(kResults + "WHERE r.trial_id = :trial", {{"trial", trial}});
}

Strings list_sweeps_of_same_code(const Database& database, const std::string& cluster,
                                 const std::string& fingerprint) {
  return database.texts(R"(
      SELECT id FROM sweeps JOIN clusters ON sweep_id = id WHERE cluster = :cluster AND fingerprint = :fingerprint
      ORDER BY submitted)",
                        {{"cluster", cluster}, {"fingerprint", fingerprint}});
}

void each_reusable(const Database& database, const ClusterKey& key,
                   const std::function<void(const Row&)>& visit) {
  database.each(R"(
      SELECT t.stage, t.repeat, t.gpu, t.params, t.resources, t.env, coalesce(t.reused_from, t.id) AS reused_from,
             t.samples_per_s, t.ci_low, t.ci_high, t.flags, t.cache, t.used, r.provenance,
             (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements
      FROM trials t JOIN results r ON r.trial_id = t.id
      WHERE t.sweep_id = :sweep AND t.cluster = :cluster AND t.state = 'done' ORDER BY t.number)",
                key, visit);
}

bool has_twin_beside(const Database& database, const std::string& trial, const std::string& other) {
  const Row twin = database.one(R"(
      SELECT 1 FROM trials t, trials o, trials twin
      WHERE t.id = :trial AND o.id = :other
        AND (twin.sweep_id, twin.cluster, twin.stage, twin.state) = (o.sweep_id, o.cluster, o.stage, 'done')
        AND (twin.gpu, twin.params, twin.env, json(twin.resources)) = (t.gpu, t.params, t.env, json(t.resources)) LIMIT 1)",
                                {{"trial", trial}, {"other", other}});
  return !twin.is_null();
}

Strings list_sweeps(const Database& database) {
  return database.texts("SELECT id FROM sweeps ORDER BY submitted, id");
}

Strings list_unfinished_sweeps(const Database& database) {
  return database.texts("SELECT DISTINCT sweep_id FROM clusters WHERE finished IS NULL");
}

Rows list_clusters(const Database& database, const std::string& sweep) {
  return database.all("SELECT * FROM clusters WHERE sweep_id = :sweep ORDER BY position", {{"sweep", sweep}});
}

bool is_finished(const Database& database, const SweepFolder& folder, const std::string& cluster) {
  const Row row = database.one(
      "SELECT finished, retries, state FROM clusters WHERE sweep_id = :sweep AND cluster = :cluster",
      ClusterKey{folder.id(), cluster});
  const Requests requests = read_requests(folder);
  return !row["finished"].is_null() && row["retries"] >= requests.retries.size() &&
         !(requests.cancel && row["state"] == sweep_state::kPaused);
}

Rows list_stages(const Database& database, const ClusterKey& key) {
  return database.all("SELECT * FROM stages WHERE sweep_id = :sweep AND cluster = :cluster ORDER BY stage",
                      key);
}

std::map<std::string, std::int64_t> count_trials(const Database& database, const ClusterKey& key, int stage) {
  Json values = key;
  values["stage"] = stage;
  std::map<std::string, std::int64_t> counts;
  database.each(R"(
      SELECT coalesce(nullif(state, ''), 'pending') AS shown, sum(trials) AS count FROM tallies
      WHERE sweep_id = :sweep AND cluster = :cluster AND stage = :stage AND state != 'unused' GROUP BY state)",
                values, [&](const Row& row) { counts[row["shown"]] = row["count"]; });
  const std::int64_t running = database.one(R"(
      SELECT count(*) AS count FROM running_trials r CROSS JOIN trials t ON t.id = r.trial
      WHERE r.sweep_id = :sweep AND r.cluster = :cluster AND t.stage = :stage AND t.state IS NULL)",
                                            values)["count"];
  counts[trial_state::kRunning] = running;
  counts[trial_state::kPending] -= running;
  std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
  return counts;
}

Rows list_jobs(const Database& database, const ClusterKey& key) {
  return database.all(R"(
      SELECT j.job, j.scheduler_id AS job_id, j.gpu, j.resources, j.walltime AS walltime_s, coalesce(a.attempt, 1) AS attempt,
             CASE WHEN j.outcome IS NOT NULL THEN j.outcome
                  WHEN w.started IS NOT NULL THEN 'running'
                  WHEN j.submission = 'accepted' THEN 'queued'
                  WHEN j.submission = 'sending' THEN 'submitting'
                  ELSE 'unsent' END AS state,
             coalesce(j.withdrawal_detail, nullif(j.detail, ''), CASE WHEN w.started IS NULL THEN a.reason END) AS reason,
             nullif(j.partition, '') AS partition, w.staging_s, w.wait_at_least_s,
             CASE WHEN j.outcome IS NULL AND w.started IS NULL THEN a.expected_start END AS expected_start,
             j.sent AS submitted, w.eligible, w.started, w.ended, w.wait_s, w.node
      FROM jobs j
      LEFT JOIN attempts a ON a.job = j.job AND a.attempt = (SELECT max(attempt) FROM attempts WHERE job = j.job)
      LEFT JOIN (SELECT * FROM waits WHERE sweep_id = :sweep AND cluster = :cluster) w
        ON w.job = a.job AND w.attempt = a.attempt
      WHERE j.sweep_id = :sweep AND j.cluster = :cluster ORDER BY j.number)",
                      key);
}

// The + takes the column's affinity away, with which SQLite would not look the cause up in the index.
Rows list_failures(const Database& database, const ClusterKey& key) {
  return database.all(R"(
      SELECT s.name AS stage, t.state, t.cause, c.trials, t.number, t.id AS trial_id
      FROM stages s CROSS JOIN tallies c USING (sweep_id, cluster, stage) CROSS JOIN trials t
      WHERE s.sweep_id = :sweep AND s.cluster = :cluster AND c.state IN ('failed', 'oom', 'timeout')
        AND t.rowid = (SELECT rowid FROM trials INDEXED BY failures_by_cause
                       WHERE (sweep_id, cluster, stage, state) = (c.sweep_id, c.cluster, c.stage, c.state)
                         AND coalesce(cause, '') = +c.cause AND state IN ('failed', 'oom', 'timeout')
                       ORDER BY number LIMIT 1)
      ORDER BY c.trials DESC, t.number)",
                      key);
}

Rows list_running_trials(const Database& database, const ClusterKey& key) {
  return database.all(R"(
      SELECT t.id AS trial_id, t.gpu, t.swept, r.started FROM running_trials r CROSS JOIN trials t ON t.id = r.trial
      WHERE r.sweep_id = :sweep AND r.cluster = :cluster ORDER BY t.number)",
                      key);
}

// The last line of the WHERE is that of the index trials_badly_placed, which holds just these trials.
Rows list_badly_placed(const Database& database, const ClusterKey& key) {
  return database.all(R"(
      SELECT flag.value AS flag, s.name AS stage, count(*) AS trials, min(t.number) AS number, t.id AS trial_id
      FROM stages s CROSS JOIN trials t USING (sweep_id, cluster, stage) CROSS JOIN json_each(t.flags) flag
      WHERE s.sweep_id = :sweep AND s.cluster = :cluster AND flag.value IN ('shared_gpu', 'idle_gpu', 'straggler')
        AND (t.flags GLOB '*_gpu"*' OR t.flags GLOB '*"straggler"*')
      GROUP BY s.stage, flag.value ORDER BY s.stage, flag.value)",
                      key);
}

Strings list_notices(const Database& database, const ClusterKey& key) {
  return database.texts(
      "SELECT text FROM notices WHERE sweep_id = :sweep AND cluster = :cluster ORDER BY time", key);
}

Rows list_runs(const Database& database, const std::string& trial) {
  return database.all("SELECT * FROM runs WHERE trial = :trial ORDER BY started", {{"trial", trial}});
}

}  // namespace trawl::store
