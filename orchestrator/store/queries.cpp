#include "orchestrator/store/queries.h"

#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/store/requests.h"

namespace trawl::store {
namespace {

struct SweepMatch {
  std::string id;
  bool exact = false;

  TRAWL_FIELDS(SweepMatch, id, exact)
};

// For "resnet~1".
std::optional<std::string> find_earlier_sweep(const Database& database, const std::string& text) {
  const std::size_t tilde = text.rfind('~');
  const std::string digits = tilde == std::string::npos ? "" : text.substr(tilde + 1);
  if (digits.empty() || digits.size() > 6 || digits.find_first_not_of("0123456789") != std::string::npos)
    return std::nullopt;
  auto id = database.one<std::string>(R"(
      SELECT id FROM sweeps WHERE name = :name AND imported_from IS NULL ORDER BY submitted DESC LIMIT 1 OFFSET :back)",
                                      {{"name", text.substr(0, tilde)}, {"back", std::stoi(digits)}});
  if (!id) {
    throw BadInput(
        fmt::format("there is no sweep '{}' in this store: fewer than {} of your own are named '{}'", text,
                    std::stoi(digits) + 1, text.substr(0, tilde)));
  }
  return id;
}

}  // namespace

std::string find_sweep(const Database& database, const std::optional<std::string>& name) {
  Json values;
  write_field(values, "name", name);
  const auto found = database.all<SweepMatch>(R"(
      SELECT id, CASE WHEN :name IS NULL THEN imported_from IS NULL ELSE :name IN (id, name) END AS exact FROM sweeps
      WHERE exact OR (length(:name) >= 3 AND substr(id, 1, length(:name)) = :name)
      ORDER BY exact DESC, imported_from IS NULL DESC, submitted DESC LIMIT 2)",
                                              values);
  if (found.size() == 1 || (!found.empty() && found[0].exact)) return found[0].id;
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

Strings list_sweeps_of_same_code(const Database& database, const std::string& cluster,
                                 const std::string& fingerprint) {
  return database.texts(R"(
      SELECT id FROM sweeps JOIN clusters ON sweep_id = id WHERE cluster = :cluster AND fingerprint = :fingerprint
      ORDER BY submitted)",
                        {{"cluster", cluster}, {"fingerprint", fingerprint}});
}

Strings list_sweeps(const Database& database) {
  return database.texts("SELECT id FROM sweeps ORDER BY submitted, id");
}

Strings list_unfinished_sweeps(const Database& database) {
  return database.texts("SELECT DISTINCT sweep_id FROM clusters WHERE finished IS NULL");
}

std::vector<ClusterProgress> list_clusters(const Database& database, const std::string& sweep) {
  return database.all<ClusterProgress>("SELECT * FROM clusters WHERE sweep_id = :sweep ORDER BY position",
                                       {{"sweep", sweep}});
}

ClusterProgress find_cluster(const Database& database, const ClusterKey& key) {
  return database
      .one<ClusterProgress>("SELECT * FROM clusters WHERE sweep_id = :sweep AND cluster = :cluster", key)
      .value_or(ClusterProgress{});
}

bool is_finished(const Database& database, const SweepFolder& folder, const std::string& cluster) {
  const ClusterProgress progress = find_cluster(database, {folder.id(), cluster});
  const Requests requests = read_requests(folder);
  return progress.finished && progress.retries >= std::ssize(requests.retries) &&
         !(requests.cancel && progress.state == SweepState::kPaused);
}

std::vector<OpenedStage> load_stages(const Database& database, const ClusterKey& key) {
  return database.all<OpenedStage>(
      "SELECT * FROM stages WHERE sweep_id = :sweep AND cluster = :cluster AND opened IS NOT NULL ORDER BY "
      "stage",
      key);
}

TrialCounts count_trials(const Database& database, const ClusterKey& key, int stage) {
  const Json values = {{"sweep", key.sweep}, {"cluster", key.cluster}, {"stage", stage}};
  TrialCounts counts;
  database.each(R"(
      SELECT nullif(state, '') AS shown, sum(trials) AS count FROM tallies
      WHERE sweep_id = :sweep AND cluster = :cluster AND stage = :stage AND state != 'unused' GROUP BY state)",
                values, [&](const Row& row) {
                  counts[row.as<TrialState>()] += row.get<std::int64_t>("count").value_or(0);
                });
  counts[TrialState::kRunning] = database
                                     .one<std::int64_t>(R"(
      SELECT count(*) FROM running_trials r CROSS JOIN trials t ON t.id = r.trial
      WHERE r.sweep_id = :sweep AND r.cluster = :cluster AND t.stage = :stage AND t.state IS NULL)",
                                                        values)
                                     .value_or(0);
  counts[TrialState::kPending] -= counts[TrialState::kRunning];
  std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
  return counts;
}

std::vector<JobSummary> list_jobs(const Database& database, const ClusterKey& key) {
  return database.all<JobSummary>(R"(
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
std::vector<FailureGroup> list_failures(const Database& database, const ClusterKey& key) {
  return database.all<FailureGroup>(R"(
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

std::vector<RunningTrial> list_running_trials(const Database& database, const ClusterKey& key) {
  return database.all<RunningTrial>(R"(
      SELECT t.id AS trial_id, t.gpu, t.swept, r.started FROM running_trials r CROSS JOIN trials t ON t.id = r.trial
      WHERE r.sweep_id = :sweep AND r.cluster = :cluster ORDER BY t.number)",
                                    key);
}

// The last line of the WHERE is that of the index trials_badly_placed, which holds just these trials.
std::vector<FlagGroup> list_badly_placed(const Database& database, const ClusterKey& key) {
  return database.all<FlagGroup>(R"(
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

}  // namespace trawl::store
