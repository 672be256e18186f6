#include "orchestrator/control/observe.h"

#include "common/text/units.h"
#include "orchestrator/plan/decide.h"
#include "orchestrator/scheduler/past_jobs.h"

namespace trawl::control {
namespace {

using scheduler::JobStatus;
using store::JobState;

// Of the copies of a job: the one that claimed the work, else the likeliest to.
const JobStatus* choose_copy(const store::OpenJob& job, const std::vector<const JobStatus*>& copies) {
  const auto preference = [&](const JobStatus* copy) {
    return std::tuple(copy->id == job.claimed_by, copy->live, copy->attempts.back().started.has_value(),
                      copy->id == job.scheduler_id);
  };
  const auto best = std::ranges::max_element(copies, {}, preference);
  if (best == copies.end() || (!job.claimed_by.empty() && (*best)->id != job.claimed_by)) return nullptr;
  return *best;
}

// A scheduler moves its guess at every cycle, and each move would be a record.
bool is_near_guess(std::optional<double> recorded, std::optional<double> guess, double now) {
  constexpr double kShareOfTheRest = 0.1;
  return recorded && guess &&
         std::abs(*guess - *recorded) < kMinute + kShareOfTheRest * std::abs(*guess - now);
}

void record_attempts(const plan::Context& context, const store::OpenJob& job, const JobStatus& status,
                     store::Records& records) {
  for (store::AttemptObserved attempt : status.attempts) {
    attempt.job = job.plan.job;
    bool met_own_limit = scheduler::waits_for_own_limit(context.site(), attempt);
    for (const auto& recorded : job.observed) {
      // The scheduler forgets the reason once the job starts.
      if (recorded.attempt == attempt.attempt && recorded.reason.value_or("").ends_with(store::kOwnLimitMark))
        met_own_limit = true;
      if (is_near_guess(recorded.expected_start, attempt.expected_start, context.now))
        attempt.expected_start = recorded.expected_start;
    }
    if (met_own_limit && !status.hopeless)
      attempt.reason = trim(attempt.reason.value_or("") + " " + store::kOwnLimitMark);
    if (!is_one_of(attempt, job.observed)) records.push_back(context.record(attempt));
  }
}

// For a job that the scheduler does not know.
std::optional<Json> explain_absence(const plan::Context& context, const store::Snapshot& snapshot,
                                    const store::OpenJob& job, const std::function<std::string()>& log_tail) {
  const bool was_seen = !job.observed.empty() || !job.claimed_by.empty();
  // A busy scheduler can take a while to list what it has accepted.
  if (!was_seen && context.now < job.submission_time + context.site().settle_time) return std::nullopt;
  if (!was_seen && job.submission == store::SubmissionState::kSending) {
    return context.record(store::SubmissionChanged{job.plan.job, store::SubmissionState::kUnsent});
  }
  if (job.departure && job.departure != Departure::kSignal)
    return context.record(store::JobLeft{job.plan.job, JobState::kCompleted});
  if (plan::should_cancel(snapshot, job))
    return context.record(store::JobLeft{job.plan.job, JobState::kCancelled});
  return context.record(store::JobLeft{job.plan.job, JobState::kLost, log_tail()});
}

}  // namespace

Observation observe_job(const plan::Context& context, const store::Snapshot& snapshot,
                        const store::OpenJob& job, const std::vector<JobStatus>& statuses,
                        const std::function<std::string()>& log_tail) {
  std::vector<const JobStatus*> copies;
  for (const JobStatus& status : statuses) {
    if (status.name == job.plan.job) copies.push_back(&status);
  }
  const JobStatus* chosen = choose_copy(job, copies);

  Observation observation;
  for (const JobStatus* copy : copies) {
    const bool is_spare = !job.claimed_by.empty() && copy != chosen;
    if (copy->live && (is_spare || plan::should_cancel(snapshot, job)))
      observation.to_cancel.push_back(*copy);
  }
  store::Records& records = observation.records;
  if (const std::string& id = chosen != nullptr ? chosen->id : job.claimed_by;
      !id.empty() && id != job.scheduler_id) {
    records.push_back(context.record(
        store::SubmissionChanged{job.plan.job, store::SubmissionState::kAccepted, id,
                                 chosen != nullptr ? chosen->cluster : job.scheduler_cluster}));
  }
  if (chosen == nullptr) {
    if (auto record = explain_absence(context, snapshot, job, log_tail))
      records.push_back(std::move(*record));
    return observation;
  }
  record_attempts(context, job, *chosen, records);
  if (chosen->hopeless && !job.withdrawn)
    records.push_back(
        context.record(store::JobWithdrawn{job.plan.job, store::Withdrawal::kHopeless, *chosen->hopeless}));
  if (chosen->held_after_failure && !job.withdrawn)
    records.push_back(context.record(
        store::JobWithdrawn{job.plan.job, store::Withdrawal::kBadNode, *chosen->held_after_failure}));
  if (!chosen->live) {
    const JobState outcome = chosen->attempts.back().state;
    Strings details = {chosen->detail, outcome == JobState::kFailed ? log_tail() : ""};
    std::erase(details, "");
    records.push_back(context.record(store::JobLeft{job.plan.job, outcome, join(details, ", ")}));
  }
  return observation;
}

}  // namespace trawl::control
