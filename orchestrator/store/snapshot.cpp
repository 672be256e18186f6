#include "orchestrator/store/snapshot.h"

#include "orchestrator/store/database.h"
#include "orchestrator/store/trial_id.h"

namespace trawl::store {
namespace {

std::vector<OpenTrial> load_open_trials(const Database& database, const std::string& condition,
                                        const Json& values) {
  std::vector<OpenTrial> trials;
  database.each(
      "SELECT id, gpu, resources, timeout, stage, strikes, after_job FROM trials WHERE state IS NULL AND " +
          condition + " ORDER BY number",
      values, [&](const Row& row) {
        trials.push_back({row["id"], row["gpu"], row["resources"], row["timeout"], row["stage"],
                          row["strikes"], row["after_job"]});
      });
  return trials;
}

void load_attempts(const Database& database, OpenJob& job) {
  const Json values = {{"job", job.plan.job}};
  bool has_more_to_come = false;
  database.each(R"(
      SELECT *, (SELECT r.trial FROM runs r WHERE r.job = a.job AND r.attempt = a.attempt AND r.ended IS NULL) AS running_trial,
             coalesce(eligible, submitted, first_seen) AS waiting_since
      FROM attempts a WHERE job = :job ORDER BY attempt)",
                values, [&](const Row& row) {
                  if (!row["state"].is_null()) job.observed.push_back(row.get<AttemptObserved>());
                  job.runner_started = field<double>(row, "runner_started");
                  if (job.runner_started) job.runner_starts.push_back(*job.runner_started);
                  job.waiting_since = field<double>(row, "waiting_since");
                  job.departure = field<std::string>(row, "departure");
                  job.running_trial = field<std::string>(row, "running_trial");
                  has_more_to_come = row["more_to_come"] == 1;
                  job.claimed_by = field<std::string>(row, "scheduler_id").value_or(job.claimed_by);
                });
  if (has_more_to_come && job.is_working()) job.has_open_trials = true;
}

OpenJob read_job(const Database& database, const Row& row) {
  OpenJob job{.plan = row,
              .submission = row["submission"],
              .submission_time = row["submission_time"],
              .scheduler_id = field<std::string>(row, "scheduler_id").value_or(""),
              .scheduler_cluster = field<std::string>(row, "scheduler_cluster").value_or(""),
              .work_items = row["batches"],
              .closed = row["closed"] == 1,
              .has_results = row["has_results"] == 1,
              .has_open_trials = !row["after_job"].is_null(),
              .after_job = field<int>(row, "after_job").value_or(0)};
  if (!row["withdrawal"].is_null()) job.withdrawn = row.get<JobWithdrawn>();
  job.waiting_since = field<double>(row, "first_deferred");
  if (!row["left_queue"].is_null()) {
    job.left = row.get<JobLeft>();
    job.left_time = row["left_queue"];
    job.open_trials = load_open_trials(database, "job = :job", row);
  }
  load_attempts(database, job);
  return job;
}

std::vector<TrialOutcome> load_outcomes_where(const Database& database, const std::string& condition,
                                              const Json& values) {
  std::vector<TrialOutcome> outcomes;
  database.each(
      R"(
      SELECT id, gpu, configuration, swept, params, resources, state, coalesce(cause, '') AS cause, samples_per_s, ci_low, ci_high,
             (SELECT json_group_object(name, value) FROM measurements WHERE trial = t.id) AS measurements, result_job,
             env, timeout, coalesce(flags, '[]') AS flags, result_run, used, provenance
      FROM trials t WHERE sweep_id = :sweep AND cluster = :cluster AND stage = :stage AND )" +
          condition,
      values, [&](const Row& row) {
        outcomes.push_back({row["id"], row["gpu"], row["configuration"], row["swept"], row["params"],
                            row["resources"], row["state"], row["cause"], field<double>(row, "samples_per_s"),
                            field<double>(row, "ci_low"), field<double>(row, "ci_high"), row["measurements"],
                            !row["result_job"].is_null(), row["env"], row["timeout"], row["flags"],
                            row["result_run"], row["used"], ProgramFacts::in(row["provenance"])});
      });
  return outcomes;
}

void load_trials_without_steps(const Database& database, const ClusterKey& key, int stage,
                               Snapshot& snapshot) {
  Json values = key;
  values["stage"] = stage;
  const std::string here = "sweep_id = :sweep AND cluster = :cluster AND stage = :stage";
  const std::string mode = database.one("SELECT mode FROM stages WHERE " + here, values)["mode"];
  for (const TrialOutcome& trial : load_outcomes_where(
           database, R"(state IN ('failed', 'timeout') AND flags GLOB '*"no_steps"*' LIMIT 100)", values))
    add_precedent(snapshot.without_steps, trial.as_precedent(mode));
  if (snapshot.without_steps.empty()) return;
  database.each(R"(
      SELECT id AS trial, stage, gpu, params, resources, env FROM trials t WHERE state IS NULL AND NOT EXISTS (
        SELECT 1 FROM attempts a WHERE a.job = t.job AND runner_started IS NOT NULL) AND )" +
                    here,
                values, [&](const Row& row) { snapshot.unstarted.emplace_back(row); });
}

}  // namespace

Precedent TrialOutcome::as_precedent(const std::string& mode) const {
  return {short_id(id), {mode, gpu, params, env, resources}, state, cause, flags, facts, used};
}

std::vector<OpenedStage> load_stages(const Database& database, const ClusterKey& key) {
  std::vector<OpenedStage> stages;
  database.each(
      "SELECT * FROM stages WHERE sweep_id = :sweep AND cluster = :cluster AND "
      "opened IS NOT NULL ORDER BY stage",
      key, [&](const Row& row) {
        stages.push_back(
            {row["gpus"], row["last_trial"], field<StageDecided>(row, "decision"), row["retried"] == 1});
      });
  return stages;
}

std::vector<TrialOutcome> load_outcomes(const Database& database, const ClusterKey& key, int stage) {
  Json values = key;
  values["stage"] = stage;
  return load_outcomes_where(database, "state != 'unused' ORDER BY number", values);
}

bool has_any_result(const Database& database, const ClusterKey& key) {
  return !database
              .one(
                  "SELECT 1 FROM tallies WHERE sweep_id = :sweep AND cluster = :cluster AND state = 'done' "
                  "AND trials > 0 LIMIT 1",
                  key)
              .is_null();
}

Snapshot load_snapshot(const Database& database, const ClusterKey& key) {
  Json values = key;
  const std::string here = "sweep_id = :sweep AND cluster = :cluster";
  const Row cluster = database.one("SELECT *, (SELECT coalesce(max(number), 0) FROM jobs WHERE " + here +
                                       ") AS last_job FROM clusters WHERE " + here,
                                   values);
  Snapshot snapshot{.stages = load_stages(database, key),
                    .last_job = cluster["last_job"],
                    .retries = cluster["retries"],
                    .paused = cluster["state"] == sweep_state::kPaused,
                    .cancelled = !cluster["cancel_requested"].is_null(),
                    .finished = !cluster["finished"].is_null(),
                    .trouble = field<std::string>(cluster, "trouble")};
  snapshot.notices = database.texts("SELECT text FROM notices WHERE " + here, values);
  database.each(R"(
      SELECT *, (SELECT max(after_job) FROM trials t WHERE t.job = j.job AND state IS NULL) AS after_job,
                EXISTS (SELECT 1 FROM runs r WHERE r.job = j.job AND r.ended IS NOT NULL) AS has_results
      FROM jobs j WHERE ended IS NULL AND )" +
                    here + " ORDER BY number",
                values, [&](const Row& row) { snapshot.jobs.push_back(read_job(database, row)); });
  snapshot.gpu_seconds_spent = database.one(R"(
      SELECT total(gpu_count * coalesce(run_s, walltime_s)) AS seconds FROM waits
      WHERE started IS NOT NULL AND job IN (SELECT job FROM jobs WHERE ended IS NOT NULL AND )" +
                                                here + ")",
                                            values)["seconds"];
  for (int stage = 0; stage < std::ssize(snapshot.stages); ++stage) {
    values["stage"] = stage;
    std::ranges::move(load_open_trials(database, here + " AND stage = :stage AND job IS NULL", values),
                      std::back_inserter(snapshot.unassigned));
  }
  const auto undecided =
      std::ranges::find_if(snapshot.stages, [](const OpenedStage& stage) { return !stage.decision; });
  if (undecided != snapshot.stages.end() && !has_any_result(database, key))
    load_trials_without_steps(database, key, static_cast<int>(undecided - snapshot.stages.begin()), snapshot);
  if (undecided != snapshot.stages.end() && snapshot.unassigned.empty() &&
      std::ranges::none_of(snapshot.jobs, &OpenJob::has_open_trials)) {
    snapshot.outcomes = load_outcomes(database, key, static_cast<int>(undecided - snapshot.stages.begin()));
    // No job of this cluster is still waiting for its turn to measure, so the time does not matter.
    snapshot.waits = load_own_waits(database, key.sweep, 0);
    snapshot.reused_sweeps = database.texts(
        "SELECT DISTINCT substr(reused_from, 1, instr(reused_from, '-') - 1) FROM trials WHERE reused_from "
        "IS NOT NULL AND " +
            here,
        values);
  }
  return snapshot;
}

std::vector<FailedTrial> load_failures(const Database& database, const ClusterKey& key) {
  std::vector<FailedTrial> failures;
  database.each(
      "SELECT id, stage, state, cause FROM trials WHERE sweep_id = :sweep AND cluster = :cluster AND state "
      "IN ('failed', 'oom', 'timeout', 'cancelled')",
      key, [&](const Row& row) {
        failures.push_back({row["id"], row["stage"], row["state"], row["cause"]});
      });
  return failures;
}

AssignedWork load_work(const Database& database, const std::string& job, int number) {
  AssignedWork work;
  database.each(R"(
      SELECT t.id AS trial, t.stage, t.gpu, t.swept, t.params, t.resources, t.env, t.timeout, t.blank
      FROM batches b, json_each(b.trials) listed, trials t
      WHERE b.job = :job AND b.batch = :batch AND t.id = listed.value ORDER BY listed.key)",
                {{"job", job}, {"batch", number}},
                [&](const Row& row) { work.stage = work.trials.emplace_back(row).stage; });
  return work;
}

}  // namespace trawl::store
