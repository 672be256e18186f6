#include "orchestrator/analysis/results/status.h"

#include <climits>

#include "orchestrator/analysis/results/catalogue.h"
#include "orchestrator/plan/late.h"
#include "orchestrator/remote/mirror.h"

namespace trawl::analysis {

namespace {

StageState stage_state(const store::OpenedStage* stage, const store::ClusterProgress& cluster) {
  if (stage != nullptr && stage->decision) {
    if (stage->decision->skipped) return StageState::kSkipped;
    return stage->decision->winners.empty() ? StageState::kFailed : StageState::kDone;
  }
  if (cluster.state == store::SweepState::kUnfinished) return StageState::kUnfinished;
  if (stage == nullptr) return cluster.finished ? StageState::kNotRun : StageState::kWaiting;
  return cluster.finished ? StageState::kCancelled : StageState::kRunning;
}

void add_decision(const spec::Stage& stage, const store::StageDecided& decision, StageStatus& status) {
  for (const store::Winner& winner : decision.winners) {
    // What it hands on is not what it ran with, where the stage fixes a value for itself.
    Settings chosen = winner.chosen;
    for (const auto& [name, value] : stage.fixed.items()) {
      if (!is_one_of(name, stage.space.names())) chosen.erase(name);
    }
    status.winners.push_back({winner.gpu, winner.trial, chosen, value_of(winner.rate), winner.ties});
  }
  status.recommended = decision.recommended;
  if (!decision.note.empty()) status.note = decision.note;
}

void add_stages(const store::Database& database, const spec::Sweep& sweep,
                const store::ClusterProgress& progress, ClusterStatus& cluster) {
  const store::ClusterKey key{sweep.id, cluster.name};
  const auto opened = store::load_stages(database, key);
  for (int number = 0; number < std::ssize(sweep.stages); ++number) {
    const spec::Stage& stage = sweep.stages[number];
    const store::OpenedStage* stored = number < std::ssize(opened) ? &opened[number] : nullptr;
    StageStatus& status =
        cluster.stages.emplace_back(StageStatus{stage.name, stage.mode, stage_state(stored, progress)});
    status.trial_states = store::count_trials(database, key, number);
    for (const auto& [state, count] : status.trial_states) status.trials += count;
    if (stored != nullptr) status.gpus = stored->gpus;
    if (stored == nullptr || !stored->decision) continue;
    add_decision(stage, *stored->decision, status);
    for (const auto& remark : stored->decision->remarks) {
      if (!is_one_of(remark, cluster.notices)) cluster.notices.push_back(remark);
    }
  }
}

void explain_unsent_jobs(const spec::Site& site, const spec::Sweep& sweep,
                         std::vector<store::JobSummary>& jobs) {
  const auto sent = std::ranges::count_if(jobs, [](const store::JobSummary& job) {
    return job.state == store::JobState::kQueued || job.state == store::JobState::kRunning;
  });
  const bool is_capped =
      sent >= std::min(sweep.max_jobs.value_or(INT_MAX), site.max_jobs.value_or(INT_MAX)) ||
      std::ranges::any_of(site.partitions,
                          [&](const auto& rule) { return rule.max_jobs && sent >= *rule.max_jobs; });
  for (auto& job : jobs) {
    if (is_capped && job.state == store::JobState::kUnsent && !job.reason)
      job.reason = "it waits for a place under max_jobs";
  }
}

ClusterStatus cluster_status(const store::Database& database, const store::SweepFolder& folder,
                             const spec::Sweep& sweep, const store::ClusterProgress& progress) {
  const spec::Site& site = sweep.clusters.at(progress.position).site;
  const store::ClusterKey key{sweep.id, progress.cluster};
  const bool finished = store::is_finished(database, folder, key.cluster);
  const auto lost = finished ? std::nullopt : remote::read_connection_error(folder, key.cluster);
  ClusterStatus cluster{
      .name = key.cluster,
      .scheduler = site.scheduler,
      .ssh = site.is_remote() ? std::optional(site.ssh) : std::nullopt,
      .controller = fs::exists(folder.passes_by_jobs_mark(site.name)) ? spec::driver::kJob : site.controller,
      .state = finished ? progress.state : store::SweepState::kRunning,
      .needs_login = lost && lost->needs_login,
      .message = finished && progress.state != store::SweepState::kDone ? progress.message : std::nullopt,
      .finished = progress.finished,
      .trouble = lost ? lost->message : progress.trouble,
      .trouble_since = lost ? lost->since : progress.trouble_since,
      .retry_pending = !finished && progress.finished,
      .late_gpus = store::list_late_gpus(database, key),
      .jobs = store::list_jobs(database, key),
      .running = store::list_running_trials(database, key),
      .failures = store::list_failures(database, key),
      .warnings = store::list_badly_placed(database, key),
      .notices = store::list_notices(database, key)};
  add_stages(database, sweep, progress, cluster);
  for (const auto& gpu : cluster.late_gpus) {
    cluster.notices.push_back(
        fmt::format("{0} is slow to come, so the sweep goes on without it. Its job stays in the queue for "
                    "{1}, and counts if it runs. "
                    "'trawl cancel --gpu {0}' gives it up.",
                    gpu, format_duration(plan::kLateJobKept)));
  }
  explain_unsent_jobs(site, sweep, cluster.jobs);
  for (store::FlagGroup& warning : cluster.warnings) warning.message = flag_info(warning.flag).explanation;
  return cluster;
}

}  // namespace

std::int64_t StageStatus::finished_trials() const {
  std::int64_t finished = 0;
  for (const auto& [trial_state, count] : trial_states) finished += is_over(trial_state) ? count : 0;
  return finished;
}

bool ClusterStatus::awaits_only_late_gpus() const {
  const auto is_open = [](const StageStatus& stage) {
    return stage.state == StageState::kWaiting || stage.state == StageState::kRunning;
  };
  return !late_gpus.empty() && !retry_pending && std::ranges::none_of(stages, is_open);
}

SweepStatus sweep_status(const store::Database& database, const store::SweepFolder& folder,
                         const spec::Sweep& sweep, const std::optional<ProcessIdentity>& controller) {
  SweepStatus status{{sweep.id, sweep.name, sweep.file, sweep.submitted, sweep.imported_from}};
  if (controller) status.controller = {controller->host, controller->pid};
  for (const auto& progress : store::list_clusters(database, sweep.id))
    status.state = std::min(
        status.state, status.clusters.emplace_back(cluster_status(database, folder, sweep, progress)).state);
  return status;
}

std::vector<ListedSweep> list_of_sweeps(const store::Store& store, const store::Database& database) {
  std::vector<ListedSweep> sweeps;
  for (const std::string& id : store::list_sweeps(database)) {
    // Its results outlive its folder, but it can no longer be opened.
    const store::SweepFolder folder = store.sweep(id);
    if (!fs::exists(folder.spec_file())) continue;
    const SweepStatus status = sweep_status(database, folder, folder.read_spec(), std::nullopt);
    ListedSweep& listed = sweeps.emplace_back(ListedSweep{status});
    for (const ClusterStatus& cluster : status.clusters) {
      listed.clusters.push_back(cluster.name);
      for (const StageStatus& stage : cluster.stages) listed.trials += stage.trials;
    }
  }
  return sweeps;
}

}  // namespace trawl::analysis
