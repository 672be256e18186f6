#include "orchestrator/control/follow_up.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/protocol.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/scheduler.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/store/queries.h"

namespace trawl::control {
namespace {

// When there is no job to wait for, the next pass comes after this many poll intervals.
constexpr double kPollsBetweenFollowUps = 5;
constexpr double kPollsBetweenWatches = 120;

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

// Leaves one job of that name waiting, if it is wanted, and none if not. `starts` are tried in turn.
void keep_waiting(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                  const std::string& role, const std::vector<scheduler::StartAfter>& starts) {
  const spec::Site& site = cluster.site;
  const store::OpenJob state{
      .plan = scheduler::smallest_job(site, protocol::kNoGpu,
                                      fmt::format("trawl-{}-{}-{}", sweep.id, cluster.letter, role)),
      .submission_time = wall_time()};
  const scheduler::Job job{state, folder.job(site.name, state.plan.job)};
  const auto scheduler = scheduler::make_scheduler(sweep, site);

  // One that is running is this process, or will come to this point itself.
  std::vector<scheduler::JobStatus> waiting = scheduler->poll({job}).statuses;
  std::erase_if(waiting,
                [](const auto& status) { return status.attempts.back().state != store::JobState::kQueued; });
  if (starts.empty() && !waiting.empty()) scheduler->cancel(waiting);
  if (starts.empty() || !waiting.empty()) return;

  const std::string command_line =
      fmt::format("{} advance --from-job --store {} {}", spec::shell_quote(folder.program().string()),
                  spec::shell_quote(folder.store().string()), sweep.id);
  // The trials' set-up is not needed, and might be what is broken.
  spec::Cluster bare = cluster;
  bare.site.setup.clear();
  fs::create_directories(job.folder.path());
  create_once(job.folder.script(),
              scheduler::render_job_script(sweep, bare, state.plan, job.folder, command_line));
  scheduler::Submission answer;
  for (const auto& start : starts) {
    if ((answer = scheduler->submit(job, start)).result == scheduler::Submission::Result::kAccepted) return;
  }
  throw Failure("the job that makes the next pass was not accepted: " + answer.message);
}

}  // namespace

void arrange_follow_up(const store::SweepFolder& folder, const spec::Sweep& sweep,
                       const spec::Cluster& cluster, const store::Database& database) {
  const store::Snapshot snapshot = store::load_snapshot(database, {sweep.id, cluster.site.name});
  std::vector<scheduler::StartAfter> next;
  std::vector<scheduler::StartAfter> watch;
  if (!snapshot.finished) {
    // A scheduler may refuse a dependency on a job that has just ended, hence the second choice.
    if (const Strings ids = jobs_to_wait_for(sweep, snapshot); !ids.empty()) next.push_back({ids});
    next.push_back({.delay = kPollsBetweenFollowUps * cluster.site.poll_interval});
    // A job that can never start never ends either.
    watch.push_back({.delay = kPollsBetweenWatches * cluster.site.poll_interval});
  }
  keep_waiting(folder, sweep, cluster, "next", next);
  keep_waiting(folder, sweep, cluster, "watch", watch);
}

void arrange_standby(const store::SweepFolder& folder, const spec::Sweep& sweep, const spec::Cluster& cluster,
                     const store::Database& database, const std::string& enclosing) {
  std::vector<scheduler::StartAfter> starts;
  if (!store::is_finished(database, folder, cluster.site.name)) starts.push_back({{enclosing}});
  keep_waiting(folder, sweep, cluster, "standby", starts);
}

}  // namespace trawl::control
