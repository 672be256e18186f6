#include "orchestrator/control/follow_up.h"

#include <fmt/format.h>

#include "common/clock.h"
#include "common/error.h"
#include "common/protocol.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/scheduler.h"
#include "orchestrator/spec/job_template.h"

namespace trawl::control {
namespace {

// When there is no job to wait for, the next pass comes after this many poll intervals.
constexpr double kPollsBetweenFollowUps = 5;

// None if something other than a job's end may call for a pass.
Strings jobs_to_wait_for(const spec::Sweep& sweep, const store::Snapshot& snapshot) {
  if (snapshot.stages.empty() || sweep.stages[snapshot.stages.size() - 1].max_wait) return {};
  Strings ids;
  for (const auto& job : snapshot.jobs) {
    if (job.submission != store::submission::kAccepted || job.left || job.withdrawn) return {};
    ids.push_back(job.scheduler_id);
  }
  return ids;
}

}  // namespace

void arrange_follow_up(const store::SweepFolder& folder, const spec::Sweep& sweep,
                       const spec::Cluster& cluster, const store::Database& database) {
  const spec::Site& site = cluster.site;
  const store::Snapshot snapshot = store::load_snapshot(database, {sweep.id, site.name});
  const store::JobState state{
      .plan = scheduler::smallest_job(site, protocol::kNoGpu,
                                      fmt::format("trawl-{}-{}-next", sweep.id, cluster.letter)),
      .submission_time = wall_time()};
  const scheduler::Job job{state, folder.job(site.name, state.plan.job)};
  const auto scheduler = scheduler::make_scheduler(sweep, site);

  // One that is running is this process, or will come to this point itself.
  std::vector<scheduler::Sighting> waiting = scheduler->survey({job}).sightings;
  std::erase_if(waiting, [](const auto& sighting) {
    return sighting.attempts.back().state != store::job_state::kQueued;
  });
  if (snapshot.finished && !waiting.empty()) scheduler->cancel(waiting);
  if (snapshot.finished || !waiting.empty()) return;

  const std::string command_line =
      fmt::format("{} advance --from-job --store {} {}", spec::shell_quote(folder.program().string()),
                  spec::shell_quote(folder.store().string()), sweep.id);
  // The trials' set-up is not needed, and might be what is broken.
  spec::Cluster bare = cluster;
  bare.site.setup.clear();
  fs::create_directories(job.folder.path());
  create_once(job.folder.script(),
              scheduler::render_job_script(sweep, bare, state.plan, job.folder, command_line));

  using Result = scheduler::Submission::Result;
  const Strings ids = jobs_to_wait_for(sweep, snapshot);
  // A scheduler may refuse a dependency on a job that has just ended.
  if (!ids.empty() && scheduler->submit(job, {ids}).result == Result::kAccepted) return;
  const scheduler::Submission timed =
      scheduler->submit(job, {.delay = kPollsBetweenFollowUps * site.poll_interval});
  if (timed.result != Result::kAccepted)
    throw Failure("the job that makes the next pass was not accepted: " + timed.message);
}

}  // namespace trawl::control
