#include "orchestrator/plan/job_end.h"

namespace trawl::plan {
namespace {

namespace job_state = store::job_state;

// A trial is given up once it has been to blame for the end of this many jobs.
constexpr int kMostStrikes = 3;

bool results_may_follow(const Context& context, const store::JobState& job) {
  const bool never_ran = job.submission != store::submission::kAccepted ||
                         (!job.runner_started && !job.observed.empty() && !job.observed.back().started &&
                          job.left->outcome == job_state::kCancelled);
  return context.files_can_lag && job.has_open_trials && !job.departure && !never_ran &&
         context.now < job.left_time + context.site().settle_time;
}

std::vector<store::OpenTrial> suspects(const store::JobState& job) {
  if (job.left->outcome == job_state::kPreempted) return {};
  const auto running = std::ranges::find(job.open_trials, job.running_trial, &store::OpenTrial::id);
  if (running != job.open_trials.end() && job.departure != departure::kWalltime) return {*running};
  // Otherwise a job that cannot even start its first trial would be submitted for ever.
  return job.has_results ? std::vector<store::OpenTrial>{} : job.open_trials;
}

std::string describe_end(const store::JobLeft& left) {
  return left.outcome + (left.detail.empty() ? "" : ": " + left.detail);
}

}  // namespace

Strings ids_of(const std::vector<store::OpenTrial>& trials) {
  Strings ids;
  std::ranges::transform(trials, std::back_inserter(ids), &store::OpenTrial::id);
  return ids;
}

store::Records settle_job(const Context& context, const store::JobState& job) {
  if (!job.left || results_may_follow(context, job)) return {};
  const store::JobLeft& left = *job.left;
  store::JobEnded ended{job.plan.job};
  store::TrialsAbandoned abandoned{.state = trial_state::kFailed};
  if (context.cancel_requested || left.outcome == job_state::kCancelled) {
    abandoned = {ids_of(job.open_trials), trial_state::kCancelled,
                 context.cancel_requested ? "the sweep was cancelled" : "its job was cancelled"};
  } else if (left.outcome == job_state::kRejected) {
    abandoned = {ids_of(job.open_trials), trial_state::kFailed, "its job was " + describe_end(left)};
  } else if (left.outcome == job_state::kOutOfMemory && job.running_trial) {
    abandoned = {{*job.running_trial},
                 trial_state::kOutOfMemory,
                 "the scheduler ended its job for lack of memory; raise resources.mem"};
  } else {
    abandoned.cause = fmt::format("{} jobs ended before it had a result; the last was {}", kMostStrikes,
                                  describe_end(left));
    for (const auto& trial : suspects(job))
      (trial.strikes + 1 < kMostStrikes ? ended.blamed : abandoned.trials).push_back(trial.id);
  }
  store::Records records;
  if (!abandoned.trials.empty()) records.push_back(context.record(abandoned));
  records.push_back(context.record(ended));
  return records;
}

}  // namespace trawl::plan
