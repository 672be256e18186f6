#include "orchestrator/plan/job_end.h"

#include "orchestrator/plan/pack.h"

namespace trawl::plan {
namespace {

using store::JobState;

struct Settlement {
  store::TrialsAbandoned abandoned;
  Strings blamed;
  std::string failure_kind;
};

bool results_may_follow(const Context& context, const store::OpenJob& job, const store::JobLeft& left) {
  const bool never_ran = job.submission != store::SubmissionState::kAccepted ||
                         (!job.runner_started && !job.observed.empty() && !job.observed.back().started &&
                          left.outcome == JobState::kCancelled);
  return context.files_can_lag && job.has_open_trials && !job.departure && !never_ran &&
         context.now < job.left_time + context.site().settle_time;
}

// A site that gives notice sends SIGTERM first, and the runner then leaves in good order.
bool was_preempted(const store::OpenJob& job, const store::JobLeft& left) {
  return left.outcome == JobState::kPreempted ||
         (left.outcome == JobState::kCompleted && job.departure == Departure::kSignal);
}

const char* failure_kind_of(const store::OpenJob& job, const store::JobLeft& left) {
  if (left.outcome == JobState::kTimeout) return spec::failure_kind::kWalltime;
  const bool vanished_at_work = left.outcome == JobState::kLost && job.runner_started;
  return left.outcome == JobState::kNodeFailure || vanished_at_work ? spec::failure_kind::kNodeFailure
                                                                    : spec::failure_kind::kJobFailure;
}

std::vector<store::OpenTrial> suspects(const store::OpenJob& job) {
  const auto running = std::ranges::find(job.open_trials, job.running_trial, &store::OpenTrial::id);
  if (running != job.open_trials.end() && job.departure != Departure::kWalltime) return {*running};
  // Otherwise a job that cannot even start its first trial would be submitted for ever.
  return job.has_results ? std::vector<store::OpenTrial>{} : job.open_trials;
}

Settlement after_failure(const Context& context, const store::OpenJob& job, const store::JobLeft& left) {
  Settlement settlement{.failure_kind = failure_kind_of(job, left)};
  const int allowance = context.sweep.retries.at(settlement.failure_kind);
  settlement.abandoned.state = TrialState::kFailed;
  settlement.abandoned.cause =
      fmt::format("{} ended before it had a result ({}{}{})", counted(allowance + 1, "job"), left.outcome,
                  left.detail.empty() ? "" : ": ", left.detail);
  for (auto& trial : suspects(job))
    (trial.retry_counts[settlement.failure_kind] < allowance ? settlement.blamed
                                                             : settlement.abandoned.trials)
        .push_back(trial.id);
  return settlement;
}

// If the job was sized for its largest trial, the smaller ones may still be accepted.
Settlement after_refusal(const store::OpenJob& job, const std::string& reason) {
  const auto& trials = job.open_trials;
  if (std::ranges::any_of(trials,
                          [&](const auto& trial) { return trial.resources != trials[0].resources; })) {
    return {.blamed = ids_of(trials), .failure_kind = kRefusedTogether};
  }
  return {{ids_of(trials), TrialState::kFailed, "its job was rejected: " + reason}};
}

Settlement settlement_of(const Context& context, const store::OpenJob& job, const store::JobLeft& left) {
  const auto cancel_all = [&](const std::string& cause) {
    return Settlement{{ids_of(job.open_trials), TrialState::kCancelled, cause}};
  };
  if (context.requests.cancel) return cancel_all("the sweep was cancelled");
  if (const auto& withdrawn = job.withdrawn) {
    if (withdrawn->withdrawal == store::Withdrawal::kHopeless)
      return after_refusal(job, withdrawn->withdrawal_detail);
    if (withdrawn->withdrawal == store::Withdrawal::kBadNode)
      return after_failure(context, job,
                           {job.plan.job, JobState::kNodeFailure, withdrawn->withdrawal_detail});
    return withdrawn->withdrawal == store::Withdrawal::kWaitedTooLong
               ? cancel_all(withdrawn->withdrawal_detail)
               : Settlement{.blamed = ids_of(job.open_trials), .failure_kind = kHandedBack};
  }
  if (left.outcome == JobState::kCancelled) return cancel_all("its job was cancelled");
  if (left.outcome == JobState::kRejected) return after_refusal(job, left.detail);
  // A scheduler may give a whole job this outcome for one trial that was killed, even if the runner went on.
  if (left.outcome == JobState::kOutOfMemory && job.running_trial && job.departure != Departure::kWalltime) {
    return {{{*job.running_trial},
             TrialState::kOutOfMemory,
             "the scheduler ended its job for lack of memory; raise resources.mem"}};
  }
  return was_preempted(job, left) ? Settlement{} : after_failure(context, job, left);
}

}  // namespace

store::Records settle_job(const Context& context, const store::OpenJob& job) {
  if (!job.left || results_may_follow(context, job, *job.left)) return {};
  const Settlement settlement = settlement_of(context, job, *job.left);
  store::Records records;
  if (!settlement.abandoned.trials.empty()) records.push_back(context.record(settlement.abandoned));
  records.push_back(
      context.record(store::JobEnded{job.plan.job, settlement.blamed, settlement.failure_kind}));
  return records;
}

}  // namespace trawl::plan
