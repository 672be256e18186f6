#include "orchestrator/control/reconciler.h"

#include <fcntl.h>

#include "common/os/clock.h"
#include "common/text/units.h"
#include "orchestrator/control/history_refresh.h"
#include "orchestrator/control/job_files.h"
#include "orchestrator/control/observe.h"
#include "orchestrator/control/reuse.h"
#include "orchestrator/control/unknown_state.h"
#include "orchestrator/plan/decide.h"
#include "orchestrator/plan/late.h"
#include "orchestrator/store/store.h"

namespace trawl::control {
namespace {

// After a change the scheduler is asked this share of poll_interval later, then half as often each time.
constexpr double kFirstPollShare = 1.0 / 16;
constexpr std::int64_t kLogTailBytes = 300;

std::string last_line(const fs::path& path) {
  if (!fs::exists(path)) return "";
  const File file(path, O_RDONLY);
  const Strings lines = lines_of(file.read(std::max<std::int64_t>(0, file.size() - kLogTailBytes)));
  return lines.empty() ? "" : lines.back();
}

}  // namespace

Reconciler::Reconciler(const store::SweepFolder& folder, const spec::Sweep& sweep, std::size_t position,
                       const Lease& lease, store::Database& database)
    : folder_(folder),
      sweep_(sweep),
      position_(position),
      site_(sweep.clusters[position].site),
      reusable_(read_reusable(folder, site_.name)),
      files_can_lag_(store::Store(folder.store()).is_shared()),
      journal_(folder, site_.name, lease, database),
      scheduler_(scheduler::make_scheduler(sweep, site_)) {}

plan::Context Reconciler::context() const {
  return {sweep_, position_, wall_time(), files_can_lag_, store::read_requests(folder_), &reusable_};
}

// A reused result was waited for in its own sweep, which the controller's database does not hold.
const store::Waits& Reconciler::waits_of_reused(const std::string& sweep) {
  const auto [entry, is_new] = reused_waits_.try_emplace(sweep);
  if (!is_new) return entry->second;
  try {
    entry->second =
        store::load_own_waits(store::private_database(store::Store(folder_.store()).sweep(sweep)), sweep, 0);
  } catch (const std::runtime_error& failure) {
    notify(fmt::format("GPU types were ranked without the waits of sweep {}: {}", sweep, failure.what()));
  }
  // Its staging times and partitions stand in for this sweep's too.
  for (store::Wait& wait : entry->second) wait.sweep = sweep_.id;
  return entry->second;
}

plan::Context Reconciler::context_for_deciding() {
  plan::Context now = context();
  if (!plan::is_ready_to_decide(now, journal_.snapshot())) return now;
  for (const auto& sweep : Strings(journal_.snapshot().reused_sweeps))
    std::ranges::copy(waits_of_reused(sweep), std::back_inserter(now.other_waits));
  try {
    now.other_waits =
        store::combine_waits(now.other_waits, store::read_imported_waits(folder_.store(), site_.name));
  } catch (const Failure& failure) {
    notify(fmt::format("GPU types were ranked without the imported waits: {}", failure.what()));
  }
  return now;
}

scheduler::Job Reconciler::job_of(const store::OpenJob& state) const {
  return {state, folder_.job(site_.name, state.plan.job)};
}

void Reconciler::pass() {
  journal_.refresh();
  for (plan::Context now = context(); journal_.snapshot().retries < std::ssize(now.requests.retries);) {
    const store::ClusterKey key{sweep_.id, now.site().name};
    auto failures = store::load_failures(journal_.database(), key);
    std::ranges::move(store::load_unused_for_failures(journal_.database(), key),
                      std::back_inserter(failures));
    journal_.commit({plan::accept_retry(now, journal_.snapshot(), failures)});
  }
  decide();
  if (journal_.snapshot().finished) return;
  refresh_history_if_due();
  write_files();
  poll_if_due();
  decide();
  write_files();
  submit_unsent();
  // A rejected job is settled in the pass that sent it, and what takes its place is sent too.
  decide();
  write_files();
  submit_unsent();
}

void Reconciler::refresh_history_if_due() {
  if (history_refresh_ && history_refresh_->wait_for(0)) history_refresh_.reset();
  if (steady_time() < next_history_check_) return;
  next_history_check_ = steady_time() + kHour;
  history_refresh_ = start_history_refresh(folder_.program(), folder_, site_);
}

void Reconciler::poll_if_due() {
  const store::Snapshot& snapshot = journal_.snapshot();
  std::string activity;
  for (const auto& job : snapshot.jobs) {
    if (job.is_with_scheduler())
      activity += fmt::format("{} {} {} {};", job.plan.number, job.runner_started.has_value(),
                              job.departure.has_value(), plan::should_cancel(snapshot, job));
  }
  if (activity.empty()) return;
  const double poll_interval = site_.poll_interval;
  if (activity != activity_) {
    activity_ = activity;
    poll_interval_ = std::clamp(site_.min_poll_interval, poll_interval * kFirstPollShare, poll_interval);
    next_poll_ = std::min(next_poll_, steady_time() + poll_interval_);
  }
  if (steady_time() < next_poll_) return;
  poll();
  next_poll_ = steady_time() + poll_interval_;
  poll_interval_ = std::min(poll_interval, 2 * poll_interval_);
}

void Reconciler::poll() {
  // The time before asking: a job counts as absent only in an answer given after its settle_time.
  const plan::Context before = context();
  std::vector<scheduler::Job> jobs;
  for (const auto& job : journal_.snapshot().jobs) {
    if (job.is_with_scheduler()) jobs.push_back(job_of(job));
  }
  scheduler::Poll poll;
  try {
    poll = scheduler_->poll(jobs);
  } catch (const Failure& failure) {
    if (journal_.snapshot().trouble != failure.what())
      journal_.commit({before.record(store::SchedulerError{failure.what()})});
    return;
  }
  // A job that the scheduler has seen end wrote its journal before that.
  journal_.refresh();
  const store::Snapshot& snapshot = journal_.snapshot();
  store::Records records;
  std::vector<scheduler::JobStatus> to_cancel;
  if (snapshot.trouble) records.push_back(before.record(store::SchedulerError{}));
  std::map<std::string, std::vector<scheduler::JobStatus>> statuses;
  for (const auto& status : poll.statuses) statuses[status.name].push_back(status);
  for (const auto& job : snapshot.jobs) {
    if (!job.is_with_scheduler()) continue;
    std::ranges::move(settle_unknown_states(site_, job_of(job), before.now, statuses[job.plan.job]),
                      std::back_inserter(to_cancel));
    Observation seen = observe_job(before, snapshot, job, statuses[job.plan.job],
                                   [&] { return last_line(job_of(job).folder.job_log()); });
    std::ranges::move(seen.records, std::back_inserter(records));
    std::ranges::move(seen.to_cancel, std::back_inserter(to_cancel));
  }
  journal_.commit(records);
  for (const auto& text : poll.notices) notify(text);
  if (!to_cancel.empty()) scheduler_->cancel(to_cancel);
}

void Reconciler::decide() {
  for (store::Records records;
       !(records = plan::decide(context_for_deciding(), journal_.snapshot())).empty();)
    journal_.commit(records);
}

void Reconciler::write_files() {
  for (const auto& state : journal_.snapshot().jobs) {
    int& written = written_[state.plan.job];
    if (state.left || written == state.work_items) continue;
    if (written == 0) write_job_script(context(), folder_.store(), *scheduler_, job_of(state));
    for (; written < state.work_items; ++written)
      write_work(context(), folder_.store(), journal_.database(), job_of(state), written + 1);
  }
}

void Reconciler::submit_unsent() {
  // A copy, which is kept up by hand. Loading it after each submission would take the square of their number.
  store::Snapshot snapshot = journal_.snapshot();
  const auto earlier_submission = last_submission_;
  for (auto& job : snapshot.jobs) {
    // One queue may be full or closed while another is not.
    double& next_submission = next_submission_[job.plan.partition];
    if (job.submission != store::SubmissionState::kUnsent || job.left || steady_time() < next_submission)
      continue;
    if (!plan::has_room_for(context(), snapshot, job)) continue;
    if (last_submission_) sleep_for(*last_submission_ + site_.submit_interval - steady_time());
    if (!submit(job)) next_submission = steady_time() + site_.poll_interval;
  }
  if (last_submission_ != earlier_submission) journal_.refresh();
}

// False if the scheduler is in no state to take another job now. Notes in `job` whether it may be queued.
bool Reconciler::submit(store::OpenJob& job) {
  using Result = scheduler::Submission::Result;
  const std::string& name = job.plan.job;
  const auto commit = [&](const auto& record) {
    journal_.commit_without_snapshot({context().record(record)});
  };
  commit(store::SubmissionChanged{name, store::SubmissionState::kSending});
  const scheduler::Submission answer = scheduler_->submit(job_of(job), {});
  last_submission_ = steady_time();
  if (answer.result == Result::kAccepted || answer.result == Result::kUnknown)
    job.submission = store::SubmissionState::kSending;
  switch (answer.result) {
    case Result::kAccepted:
      commit(store::SubmissionChanged{name, store::SubmissionState::kAccepted, answer.id, answer.cluster});
      if (!answer.message.empty()) notify(answer.message);
      return true;
    case Result::kRejected:
      commit(store::JobLeft{name, store::JobState::kRejected, answer.message});
      return true;
    case Result::kDeferred:
      commit(store::SubmissionChanged{
          .job = name, .submission = store::SubmissionState::kUnsent, .detail = answer.message});
      return false;
    case Result::kUnknown:
      commit(store::SubmissionChanged{
          .job = name, .submission = store::SubmissionState::kSending, .detail = answer.message});
      return false;
  }
  return false;
}

void Reconciler::notify(const std::string& text) {
  if (!is_one_of(text, journal_.snapshot().notices)) journal_.commit({context().record(store::Notice{text})});
}

}  // namespace trawl::control
