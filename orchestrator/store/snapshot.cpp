#include "orchestrator/store/snapshot.h"

#include <set>
#include "orchestrator/store/database.h"

namespace trawl::store {
namespace {

const std::string kOfCluster = "sweep_id = :sweep AND cluster = :cluster";

std::vector<OpenTrial> load_open_trials(const Database& database, const std::string& condition,
                                        const Json& values) {
  return database.all<OpenTrial>(
      "SELECT id, gpu, resources, timeout, stage, strikes, after_job FROM trials WHERE state IS NULL AND " +
          condition + " ORDER BY number",
      values);
}

// What the runner says of an attempt, beside what the scheduler does.
struct AttemptProgress {
  std::optional<JobState> state;
  std::optional<double> runner_started;
  std::optional<double> waiting_since;
  std::optional<Departure> departure;
  std::optional<std::string> running_trial;
  std::optional<std::string> scheduler_id;
  bool more_to_come = false;

  TRAWL_FIELDS(AttemptProgress, state, runner_started, waiting_since, departure, running_trial, scheduler_id,
               more_to_come)
};

void load_attempts(const Database& database, OpenJob& job) {
  AttemptProgress latest{.waiting_since = job.waiting_since};
  database.each(R"(
      SELECT *, (SELECT r.trial FROM runs r WHERE r.job = a.job AND r.attempt = a.attempt AND r.ended IS NULL) AS running_trial,
             coalesce(eligible, submitted, first_seen) AS waiting_since
      FROM attempts a WHERE job = :job ORDER BY attempt)",
                {{"job", job.plan.job}}, [&](const Row& row) {
                  latest = row.as<AttemptProgress>();
                  if (latest.state) job.observed.push_back(row.as<AttemptObserved>());
                  if (latest.runner_started) job.runner_starts.push_back(*latest.runner_started);
                  job.claimed_by = latest.scheduler_id.value_or(job.claimed_by);
                });
  job.runner_started = latest.runner_started;
  job.waiting_since = latest.waiting_since;
  job.departure = latest.departure;
  job.running_trial = latest.running_trial;
  if (latest.more_to_come && job.is_working()) job.has_open_trials = true;
}

OpenJob read_job(const Database& database, const Row& row) {
  auto job = row.as<OpenJob>();
  job.plan = row.as<JobPlanned>();
  job.has_open_trials = row.get<int>("after_job").has_value();
  job.waiting_since = row.get<double>("first_deferred");
  if (row.get<Withdrawal>("withdrawal")) job.withdrawn = row.as<JobWithdrawn>();
  if (const auto left = row.get<double>("left_queue")) {
    job.left = row.as<JobLeft>();
    job.left_time = *left;
    job.open_trials = load_open_trials(database, "job = :job", {{"job", job.plan.job}});
  }
  load_attempts(database, job);
  return job;
}

Json stage_key(const ClusterKey& key, int stage) {
  return {{"sweep", key.sweep}, {"cluster", key.cluster}, {"stage", stage}};
}

Mode mode_of(const Database& database, const ClusterKey& key, int stage) {
  return database
      .one<Mode>("SELECT mode FROM stages WHERE stage = :stage AND " + kOfCluster, stage_key(key, stage))
      .value_or(Mode::kTrain);
}

void load_trials_ahead(const Database& database, const ClusterKey& key, Snapshot& snapshot) {
  if (snapshot.stages.empty()) return;
  Json values = stage_key(key, static_cast<int>(snapshot.stages.size()));
  values.update({{"last", snapshot.stages.back().last_trial}});
  const std::string planned = kOfCluster + " AND number <= :last";
  std::ranges::move(load_open_trials(database, planned + " AND stage >= :stage AND job IS NULL", values),
                    std::back_inserter(snapshot.unassigned));
  snapshot.planned_ahead =
      database.texts("SELECT DISTINCT gpu FROM trials WHERE stage = :stage AND " + planned, values);
}

// The GPU types of the stage's open trials. Nothing if any of them is being worked on, or has no job in the
// queue.
std::optional<Strings> types_awaited(const Snapshot& snapshot, int stage) {
  std::set<std::string> awaited, queued;
  for (const OpenJob& job : snapshot.jobs) {
    if (job.is_waiting() && job.waiting_since) queued.insert(job.plan.gpu);
    if (!job.has_open_trials || job.stage != stage) continue;
    if (!job.is_waiting()) return std::nullopt;
    awaited.insert(job.plan.gpu);
  }
  for (const OpenTrial& trial : snapshot.unassigned) {
    if (trial.stage == stage) awaited.insert(trial.gpu);
  }
  if (!std::ranges::includes(queued, awaited)) return std::nullopt;
  return Strings(awaited.begin(), awaited.end());
}

void load_trials_without_steps(const Database& database, const ClusterKey& key, int stage,
                               Snapshot& snapshot) {
  const std::string here = kOfCluster + " AND stage = :stage";
  const Mode mode = mode_of(database, key, stage);
  for (const Trial& trial : load_outcomes(
           database, key, stage, R"(state IN ('failed', 'timeout') AND flags GLOB '*"no_steps"*' LIMIT 100)"))
    add_precedent(snapshot.without_steps, trial.as_precedent(mode));
  if (snapshot.without_steps.empty()) return;
  snapshot.unstarted = database.all<TrialPlanned>(R"(
      SELECT id AS trial, stage, gpu, params, resources, env FROM trials t WHERE state IS NULL AND NOT EXISTS (
        SELECT 1 FROM attempts a WHERE a.job = t.job AND runner_started IS NOT NULL) AND )" +
                                                      here,
                                                  stage_key(key, stage));
}

}  // namespace

Snapshot load_snapshot(const Database& database, const ClusterKey& key) {
  const ClusterProgress cluster = find_cluster(database, key);
  Snapshot snapshot{
      .stages = load_stages(database, key),
      .last_job = database.one<int>("SELECT max(number) FROM jobs WHERE " + kOfCluster, key).value_or(0),
      .retries = cluster.retries,
      .paused = cluster.state == SweepState::kPaused,
      .cancelled = cluster.cancel_requested.has_value(),
      .finished = cluster.finished.has_value(),
      .trouble = cluster.trouble,
      .notices = list_notices(database, key)};
  database.each(R"(
      SELECT *, (SELECT max(after_job) FROM trials t WHERE t.job = j.job AND state IS NULL) AS after_job,
                EXISTS (SELECT 1 FROM runs r WHERE r.job = j.job AND r.ended IS NOT NULL) AS has_results,
                coalesce((SELECT stage FROM trials t WHERE t.job = j.job AND state IS NULL LIMIT 1),
                         (SELECT t.stage FROM runs r JOIN trials t ON t.id = r.trial WHERE r.job = j.job
                          ORDER BY r.attempt DESC, r.ended DESC LIMIT 1), 0) AS stage
      FROM jobs j WHERE ended IS NULL AND )" +
                    kOfCluster + " ORDER BY number",
                key, [&](const Row& row) { snapshot.jobs.push_back(read_job(database, row)); });
  snapshot.gpu_seconds_spent = database
                                   .one<double>(R"(
      SELECT total(gpu_count * coalesce(run_s, walltime_s)) FROM waits
      WHERE started IS NOT NULL AND job IN (SELECT job FROM jobs WHERE ended IS NOT NULL AND )" +
                                                    kOfCluster + ")",
                                                key)
                                   .value_or(0);
  for (int stage = 0; stage < std::ssize(snapshot.stages); ++stage) {
    std::ranges::move(
        load_open_trials(database, kOfCluster + " AND stage = :stage AND job IS NULL", stage_key(key, stage)),
        std::back_inserter(snapshot.unassigned));
  }

  load_trials_ahead(database, key, snapshot);
  const auto undecided =
      std::ranges::find_if(snapshot.stages, [](const OpenedStage& stage) { return !stage.decision; });
  if (undecided == snapshot.stages.end()) return snapshot;
  const auto stage = static_cast<int>(undecided - snapshot.stages.begin());
  if (!has_any_result(database, key)) load_trials_without_steps(database, key, stage, snapshot);
  // A stage on one GPU type has to wait for it, but a baseline can move to another.
  const auto awaited = types_awaited(snapshot, stage);
  if (awaited && (awaited->empty() || awaited->size() < undecided->gpus.size() || stage == 0)) {
    snapshot.awaited = *awaited;
    snapshot.outcomes = load_outcomes(database, key, stage);
    snapshot.noise = load_noise(database, key, mode_of(database, key, stage));
    // This leaves out the jobs that are still waiting.
    snapshot.waits = load_own_waits(database, key.sweep, 0);
    snapshot.reused_sweeps = database.texts(R"(
        SELECT DISTINCT substr(reused_from, 1, instr(reused_from, '-') - 1) FROM trials
        WHERE reused_from IS NOT NULL AND )" + kOfCluster,
                                            key);
  }
  return snapshot;
}

AssignedWork load_work(const Database& database, const std::string& job, int number) {
  auto trials = database.all<TrialPlanned>(R"(
      SELECT t.id AS trial, t.stage, t.gpu, t.swept, t.params, t.resources, t.env, t.timeout, t.blank
      FROM batches b, json_each(b.trials) listed, trials t
      WHERE b.job = :job AND b.batch = :batch AND t.id = listed.value ORDER BY listed.key)",
                                           {{"job", job}, {"batch", number}});
  return {trials.empty() ? 0 : trials[0].stage, std::move(trials)};
}

}  // namespace trawl::store
