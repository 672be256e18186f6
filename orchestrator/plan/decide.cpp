#include "orchestrator/plan/decide.h"

#include "common/text/units.h"
#include "orchestrator/plan/baseline.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/plan/fit.h"
#include "orchestrator/plan/job_end.h"
#include "orchestrator/plan/late.h"
#include "orchestrator/plan/open_stage.h"
#include "orchestrator/plan/pack.h"
#include "orchestrator/plan/winners.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::plan {
namespace {

using store::Records;
using store::Snapshot;

bool lacks_winner(const store::OpenedStage& stage) {
  return stage.decision && stage.decision->winners.empty() && !stage.decision->skipped;
}

bool has_undecided_stage(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.stages, [](const auto& stage) { return !stage.decision; });
}

bool has_no_more_stages(const Context& context, const Snapshot& snapshot) {
  if (snapshot.stages.empty() || has_undecided_stage(snapshot)) return false;
  const store::OpenedStage& last = snapshot.stages.back();
  // The sweep can do without the result of a stage that hands nothing on, but not without a program.
  const bool is_dead_end =
      lacks_winner(last) && (context.sweep.stages[snapshot.stages.size() - 1].hands_on() ||
                             (last.decision && last.decision->program_is_broken));
  return is_dead_end || snapshot.stages.size() == context.sweep.stages.size();
}

Records accept_cancel(const Context& context, const Snapshot& snapshot) {
  if (!context.requests.cancel) return {};
  if (!snapshot.cancelled) return {context.record(store::CancelAccepted{*context.requests.cancel})};
  if (snapshot.unassigned.empty()) return {};
  return {context.record(store::TrialsAbandoned{ids_of(snapshot.unassigned), TrialState::kCancelled,
                                                "the sweep was cancelled"})};
}

Records end_jobs(const Context& context, const Snapshot& snapshot) {
  Records records;
  for (const auto& job : snapshot.jobs) {
    if (!job.left && job.submission == store::SubmissionState::kUnsent && should_cancel(snapshot, job)) {
      records.push_back(context.record(store::JobLeft{job.plan.job, store::JobState::kCancelled}));
    }
    std::ranges::move(settle_job(context, job), std::back_inserter(records));
  }
  return records;
}

Records advance_stage(const Context& context, const Snapshot& snapshot) {
  if (snapshot.cancelled) return {};
  if (is_ready_to_decide(context, snapshot)) {
    const Records another_try = try_baseline_elsewhere(context, snapshot);
    return another_try.empty() ? Records{context.record(decide_stage(context, snapshot))} : another_try;
  }
  if (has_undecided_stage(snapshot)) return start_on_idle_job(context, snapshot);
  return has_no_more_stages(context, snapshot) ? Records{} : open_next_stage(context, snapshot);
}

Records give_up_unwanted_trials(const Context& context, const Snapshot& snapshot) {
  return give_up_trials(context, snapshot, has_no_more_stages(context, snapshot));
}

// A runner that has started finds this out by itself.
Records abandon_trials_without_steps(const Context& context, const Snapshot& snapshot) {
  std::map<std::string, store::TrialsAbandoned> by_cause;
  for (const store::TrialPlanned& trial : snapshot.unstarted) {
    const TrialSetup setup{trial, context.sweep.stages[trial.stage].mode};
    if (const auto not_run = reason_not_to_run(snapshot.without_steps, setup, {})) {
      by_cause.try_emplace(not_run->cause, store::TrialsAbandoned{{}, not_run->state, not_run->cause})
          .first->second.trials.push_back(trial.trial);
    }
  }
  Records records;
  for (const auto& [cause, abandoned] : by_cause) records.push_back(context.record(abandoned));
  return records;
}

bool is_handing_back(const store::OpenJob& job) {
  return job.withdrawn && job.withdrawn->withdrawal == store::Withdrawal::kNotNeeded;
}

// So that ten thousand waiting jobs are not each compared with all the others.
std::vector<const store::OpenJob*> jobs_where(const Snapshot& snapshot,
                                              const std::function<bool(const store::OpenJob&)>& holds) {
  std::vector<const store::OpenJob*> jobs;
  for (const auto& job : snapshot.jobs) {
    if (holds(job)) jobs.push_back(&job);
  }
  return jobs;
}

Records withdraw_waiting_jobs(const Context& context, const Snapshot& snapshot) {
  const bool is_handing_over = std::ranges::any_of(snapshot.jobs, is_handing_back);
  const auto without_work = jobs_where(snapshot, [](const auto& job) { return !job.has_open_trials; });
  for (const auto& job : snapshot.jobs) {
    if (!job.is_waiting()) continue;
    if (!is_handing_over && std::ranges::any_of(without_work, [&](const auto* idle) {
          return can_stand_in(context, *idle, job);
        })) {
      return {context.record(store::JobWithdrawn{job.plan.job, store::Withdrawal::kNotNeeded,
                                                 "a job that was already running took its trials"})};
    }
  }
  return {};
}

Records release_idle_jobs(const Context& context, const Snapshot& snapshot) {
  Records records;
  const auto handing_back = jobs_where(snapshot, is_handing_back);
  for (const auto& job : snapshot.jobs) {
    const auto will_hand_to_it = [&](const auto* other) { return can_stand_in(context, job, *other); };
    if (std::ranges::any_of(handing_back, will_hand_to_it)) continue;
    if (!job.closed && !job.left && !job.has_open_trials)
      records.push_back(context.record(store::WorkAssigned{job.plan.job, job.work_items + 1}));
  }
  return records;
}

Records finish(const Context& context, const Snapshot& snapshot) {
  const bool complete = has_no_more_stages(context, snapshot);
  if (!snapshot.jobs.empty() || (!complete && !snapshot.cancelled)) return {};
  if (snapshot.cancelled)
    return {context.record(store::ClusterFinished{store::SweepState::kCancelled, "it was cancelled"})};
  for (std::size_t i = snapshot.stages.size(); i-- > 0;) {
    const auto& decision = snapshot.stages[i].decision;
    if (!decision || !lacks_winner(snapshot.stages[i])) continue;
    const std::string& name = context.sweep.stages[i].name;
    if (decision->jobs_failed) {
      return {context.record(store::ClusterFinished{
          store::SweepState::kPaused,
          fmt::format("every job of stage '{}' failed; {}. If the cause is in the sweep or site file, "
                      "correct it and submit again. Otherwise fix it and type: trawl resume {}",
                      name, decision->note, context.sweep.id)})};
    }
    if (decision->program_is_broken) {
      return {context.record(store::ClusterFinished{
          store::SweepState::kFailed,
          fmt::format(
              "the baseline failed, so the sweep stops; {}. After a fix to the program, type: trawl retry {}",
              decision->note, context.sweep.id)})};
    }
    return {context.record(store::ClusterFinished{
        store::SweepState::kFailed, fmt::format("stage '{}' has no winner; {}", name, decision->note)})};
  }
  return {context.record(store::ClusterFinished{store::SweepState::kDone})};
}

}  // namespace

Records decide(const Context& context, const Snapshot& snapshot) {
  if (snapshot.finished) return snapshot.paused ? accept_cancel(context, snapshot) : Records{};
  // Jobs are released only after the next stage has had its chance to use them.
  for (const auto step :
       {accept_cancel, end_jobs, abandon_trials_without_steps, advance_stage, give_up_unwanted_trials,
        assign_trials, withdraw_waiting_jobs, release_idle_jobs, finish}) {
    if (Records records = step(context, snapshot); !records.empty()) return records;
  }
  return {};
}

Json accept_retry(const Context& context, const Snapshot& snapshot,
                  const std::vector<store::FailedTrial>& failures) {
  store::RetryAccepted accepted{.request = snapshot.retries + 1, .last_job = snapshot.last_job};
  const std::string& scope = context.requests.retries.at(snapshot.retries);
  for (const auto& trial : failures) {
    // A trial that was planned ahead is needed whatever became of it, once its stage is reached.
    const bool is_ahead = trial.stage >= std::ssize(snapshot.stages);
    const auto& decision = is_ahead ? std::nullopt : snapshot.stages[trial.stage].decision;
    const bool wanted =
        is_ahead || (scope == store::kPausedStages
                         ? decision && decision->jobs_failed
                         : scope == store::kFailedAndCancelled || trial.state != TrialState::kCancelled);
    if (wanted && !snapshot.cancelled)
      accepted.trials[trial.id] = fmt::format("{}: {}", trial.state, trial.cause);
  }
  return context.record(accepted);
}

bool should_cancel(const Snapshot& snapshot, const store::OpenJob& job) {
  if (job.left || job.departure == Departure::kQueueClosed) return false;
  if (job.withdrawn) return true;
  // A running job leaves by itself when it finds its queue closed.
  return (snapshot.cancelled && !(job.closed && job.is_working())) || (job.closed && !job.runner_started);
}

bool has_room_for(const Context& context, const store::Snapshot& snapshot, const store::OpenJob& job) {
  int everywhere = 0;
  int in_partition = 0;
  for (const auto& other : snapshot.jobs) {
    if (!other.is_with_scheduler()) continue;
    ++everywhere;
    if (other.plan.partition == job.plan.partition && other.plan.qos == job.plan.qos) ++in_partition;
  }
  const auto is_under = [](int count, const std::optional<int>& cap) { return !cap || count < *cap; };
  return is_under(everywhere, context.sweep.max_jobs) && is_under(everywhere, context.site().max_jobs) &&
         is_under(in_partition, spec::partition_job_cap(context.site(), job.plan.partition, job.plan.qos));
}

}  // namespace trawl::plan
