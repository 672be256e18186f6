#include "orchestrator/control/follow_up.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/protocol.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/scheduler.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::control {
namespace {

// When there is no job to wait for, the next pass comes after this many poll intervals.
constexpr double kPollsBetweenFollowUps = 5;
constexpr double kPollsBetweenWatches = 120;

constexpr std::string_view kNext = "next";
constexpr std::string_view kWatch = "watch";
constexpr std::string_view kStandby = "standby";

// None if something other than a job's end may call for a pass.
Strings jobs_to_wait_for(const spec::Sweep& sweep, const store::Snapshot& snapshot) {
  if (snapshot.stages.empty() || sweep.stages[snapshot.stages.size() - 1].max_wait) return {};
  Strings ids;
  for (const auto& job : snapshot.jobs) {
    if (job.submission != store::SubmissionState::kAccepted || job.left || job.withdrawn) return {};
    ids.push_back(job.scheduler_id);
  }
  return ids;
}

void submit_pass(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                 scheduler::Scheduler& scheduler, const scheduler::Job& job,
                 const std::vector<scheduler::StartAfter>& starts) {
  const std::string command_line =
      fmt::format("{} advance --from-job --store {} {}", spec::shell_quote(folder.program().string()),
                  spec::shell_quote(folder.store().string()), sweep.id);
  fs::create_directories(job.folder.path());
  create_once(job.folder.script(),
              scheduler::render_job_script(sweep, cluster, job.state.plan, job.folder, command_line));
  scheduler::Submission answer;
  for (const auto& start : starts) {
    if ((answer = scheduler.submit(job, start)).result == scheduler::Submission::Result::kAccepted) return;
  }
  throw Failure("the job that makes the next pass was not accepted: " + answer.message);
}

std::string job_name(const spec::Sweep& sweep, const spec::Cluster& cluster, std::string_view role) {
  return fmt::format("trawl-{}-{}-{}", sweep.id, cluster.letter, role);
}

spec::Cluster for_small_jobs(spec::Cluster cluster) {
  spec::Site& site = cluster.site;
  // The trials' set-up is not needed, and might be what is broken.
  site.setup.clear();
  const auto needs_a_gpu = [&](const spec::Partition& rule) {
    return rule.name == site.partition && !rule.gpus.empty() && !is_one_of(protocol::kNoGpu, rule.gpus);
  };
  if (std::ranges::any_of(site.partitions, needs_a_gpu)) site.partition.clear();
  return cluster;
}

bool may_never_start(const scheduler::JobStatus& status) {
  return status.hopeless || status.held_after_failure || status.unknown_state;
}

// Leaves one job of that role waiting, if it is wanted, and none if not. `starts` are tried in turn.
void keep_waiting(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                  std::string_view role, const std::vector<scheduler::StartAfter>& starts) {
  const spec::Cluster bare = for_small_jobs(cluster);
  const std::string name = job_name(sweep, cluster, role);
  const JobFolder job_folder = folder.job(bare.site.name, name);
  if (starts.empty() && !fs::exists(job_folder.path())) return;
  const store::OpenJob state{.plan = scheduler::smallest_job(bare.site, protocol::kNoGpu, name),
                             .submission_time = wall_time()};
  const scheduler::Job job{state, job_folder};
  const auto scheduler = scheduler::make_scheduler(sweep, bare.site);

  // One that is running is this process, or will come to this point itself.
  std::vector<scheduler::JobStatus> waiting = scheduler->poll({job}).statuses;
  std::erase_if(waiting,
                [](const auto& status) { return status.attempts.back().state != store::JobState::kQueued; });
  if (!starts.empty()) {
    if (!std::ranges::all_of(waiting, may_never_start)) return;
    submit_pass(folder, sweep, bare, *scheduler, job, starts);
  }
  if (!waiting.empty()) scheduler->cancel(waiting);
}

}  // namespace

void arrange_follow_up(const store::SweepFolder& folder, const spec::Sweep& sweep,
                       const spec::Cluster& cluster, const store::Database& database, Records records) {
  const spec::Site& site = cluster.site;
  const store::Snapshot snapshot = store::load_snapshot(database, {sweep.id, site.name});
  if (snapshot.finished) return withdraw_follow_ups(folder, sweep, cluster);
  std::vector<scheduler::StartAfter> next;
  // A scheduler may refuse a dependency on a job that has just ended, hence the second choice.
  if (const Strings ids = jobs_to_wait_for(sweep, snapshot); !ids.empty() && records == Records::kCurrent)
    next.push_back({ids});
  next.push_back({.delay = kPollsBetweenFollowUps * site.poll_interval});
  keep_waiting(folder, sweep, cluster, kNext, next);
  // A job that can never start never ends either.
  keep_waiting(folder, sweep, cluster, kWatch, {{.delay = kPollsBetweenWatches * site.poll_interval}});
  if (site.controller != spec::driver::kJob) create_once(folder.passes_by_jobs_mark(site.name), "");
}

void arrange_standby(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                     const std::string& enclosing) {
  keep_waiting(folder, sweep, cluster, kStandby, {{.jobs = {enclosing}}});
}

bool has_had_standby(const store::SweepFolder& folder, const spec::Sweep& sweep,
                     const spec::Cluster& cluster) {
  return fs::exists(folder.job(cluster.site.name, job_name(sweep, cluster, kStandby)).path());
}

void withdraw_follow_ups(const store::SweepFolder& folder, const spec::Sweep& sweep,
                         const spec::Cluster& cluster) {
  for (const auto role : {kNext, kWatch, kStandby}) keep_waiting(folder, sweep, cluster, role, {});
  fs::remove(folder.passes_by_jobs_mark(cluster.site.name));
}

}  // namespace trawl::control
