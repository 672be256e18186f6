#include "orchestrator/control/reconciler.h"

#include <fcntl.h>

#include "common/os/clock.h"
#include "orchestrator/control/job_files.h"
#include "orchestrator/control/observe.h"
#include "orchestrator/control/reuse.h"
#include "orchestrator/plan/decide.h"
#include "orchestrator/plan/pack.h"
#include "orchestrator/store/store.h"

namespace trawl::control {
namespace {

// After a change the scheduler is asked this share of poll_interval later, then half as often each time.
constexpr double kFirstSurveyShare = 1.0 / 16;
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
      ledger_(folder, site_.name, lease, database),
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
  if (!ledger_.snapshot().outcomes) return now;
  for (const auto& sweep : Strings(ledger_.snapshot().reused_sweeps))
    std::ranges::copy(waits_of_reused(sweep), std::back_inserter(now.other_waits));
  try {
    now.other_waits =
        store::combine_waits(now.other_waits, store::read_imported_waits(folder_.store(), site_.name));
  } catch (const Failure& failure) {
    notify(fmt::format("GPU types were ranked without the imported waits: {}", failure.what()));
  }
  return now;
}

scheduler::Job Reconciler::job_of(const store::JobState& state) const {
  return {state, folder_.job(site_.name, state.plan.job)};
}

void Reconciler::pass() {
  ledger_.refresh();
  for (plan::Context now = context(); ledger_.snapshot().retries < std::ssize(now.requests.retries);) {
    const auto failures = store::load_failures(ledger_.database(), {sweep_.id, now.site().name});
    ledger_.commit({plan::accept_retry(now, ledger_.snapshot(), failures)});
  }
  decide();
  if (ledger_.snapshot().finished) return;
  write_files();
  survey_if_due();
  decide();
  write_files();
  submit_unsent();
  // A rejected job is settled in the pass that sent it, and what takes its place is sent too.
  decide();
  write_files();
  submit_unsent();
}

void Reconciler::survey_if_due() {
  const store::Snapshot& snapshot = ledger_.snapshot();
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
    survey_interval_ = std::clamp(site_.min_poll_interval, poll_interval * kFirstSurveyShare, poll_interval);
    next_survey_ = std::min(next_survey_, steady_time() + survey_interval_);
  }
  if (steady_time() < next_survey_) return;
  survey();
  next_survey_ = steady_time() + survey_interval_;
  survey_interval_ = std::min(poll_interval, 2 * survey_interval_);
}

void Reconciler::survey() {
  // The time before asking: a job counts as absent only in an answer given after its settle_time.
  const plan::Context before = context();
  std::vector<scheduler::Job> jobs;
  for (const auto& job : ledger_.snapshot().jobs) {
    if (job.is_with_scheduler()) jobs.push_back(job_of(job));
  }
  scheduler::Survey survey;
  try {
    survey = scheduler_->survey(jobs);
  } catch (const Failure& failure) {
    if (ledger_.snapshot().trouble != failure.what())
      ledger_.commit({before.record(store::SchedulerTrouble{failure.what()})});
    return;
  }
  // A job that the scheduler has seen end wrote its journal before that.
  ledger_.refresh();
  const store::Snapshot& snapshot = ledger_.snapshot();
  store::Records records;
  std::vector<scheduler::Sighting> to_cancel;
  if (snapshot.trouble) records.push_back(before.record(store::SchedulerTrouble{}));
  std::map<std::string, std::vector<scheduler::Sighting>> sightings;
  for (const auto& sighting : survey.sightings) sightings[sighting.name].push_back(sighting);
  for (const auto& job : snapshot.jobs) {
    if (!job.is_with_scheduler()) continue;
    Observation seen = observe_job(before, snapshot, job, sightings[job.plan.job],
                                   [&] { return last_line(job_of(job).folder.job_log()); });
    std::ranges::move(seen.records, std::back_inserter(records));
    std::ranges::move(seen.to_cancel, std::back_inserter(to_cancel));
  }
  ledger_.commit(records);
  for (const auto& text : survey.notices) notify(text);
  if (!to_cancel.empty()) scheduler_->cancel(to_cancel);
}

void Reconciler::decide() {
  for (store::Records records; !(records = plan::decide(context_for_deciding(), ledger_.snapshot())).empty();)
    ledger_.commit(records);
}

void Reconciler::write_files() {
  for (const auto& state : ledger_.snapshot().jobs) {
    int& written = written_[state.plan.job];
    if (state.left || written == state.batches) continue;
    if (written == 0) write_job_script(context(), folder_.store(), *scheduler_, job_of(state));
    for (; written < state.batches; ++written)
      write_batch(context(), folder_.store(), ledger_.database(), job_of(state), written + 1);
  }
}

void Reconciler::submit_unsent() {
  // A copy, which is kept up by hand. Loading it after each submission would take the square of their number.
  store::Snapshot snapshot = ledger_.snapshot();
  const auto earlier_submission = last_submission_;
  for (auto& job : snapshot.jobs) {
    // One queue may be full or closed while another is not.
    double& next_submission = next_submission_[job.plan.partition];
    if (job.submission != store::submission::kUnsent || job.left || steady_time() < next_submission) continue;
    if (!plan::has_room_for(context(), snapshot, job)) continue;
    if (last_submission_) sleep_for(*last_submission_ + site_.submit_interval - steady_time());
    if (!submit(job)) next_submission = steady_time() + site_.poll_interval;
  }
  if (last_submission_ != earlier_submission) ledger_.refresh();
}

// False if the scheduler is in no state to take another job now. Notes in `job` whether it may be queued.
bool Reconciler::submit(store::JobState& job) {
  using Result = scheduler::Submission::Result;
  const std::string& name = job.plan.job;
  const auto commit = [&](const auto& record) {
    ledger_.commit_without_snapshot({context().record(record)});
  };
  commit(store::SubmissionChanged{name, store::submission::kSending});
  const scheduler::Submission answer = scheduler_->submit(job_of(job), {});
  last_submission_ = steady_time();
  if (answer.result == Result::kAccepted || answer.result == Result::kUnknown)
    job.submission = store::submission::kSending;
  switch (answer.result) {
    case Result::kAccepted:
      commit(store::SubmissionChanged{name, store::submission::kAccepted, answer.id, answer.cluster});
      if (!answer.message.empty()) notify(answer.message);
      return true;
    case Result::kRejected:
      commit(store::JobLeft{name, store::job_state::kRejected, answer.message});
      return true;
    case Result::kDeferred:
      commit(store::SubmissionChanged{
          .job = name, .submission = store::submission::kUnsent, .detail = answer.message});
      return false;
    case Result::kUnknown:
      commit(store::SubmissionChanged{
          .job = name, .submission = store::submission::kSending, .detail = answer.message});
      return false;
  }
  return false;
}

void Reconciler::notify(const std::string& text) {
  if (!is_one_of(text, ledger_.snapshot().notices)) ledger_.commit({context().record(store::Notice{text})});
}

}  // namespace trawl::control
