#include "orchestrator/plan/decide.h"

#include "orchestrator/plan/expand.h"
#include "orchestrator/plan/job_end.h"
#include "orchestrator/plan/pack.h"
#include "orchestrator/plan/winners.h"

namespace trawl::plan {
namespace {

using store::Records;
using store::Snapshot;

bool lacks_winner(const store::StageState& stage) {
  return stage.decision && stage.decision->winners.empty() && !stage.decision->skipped;
}

// A baseline hands nothing on, so the sweep can do without its result.
bool has_no_more_stages(const Context& context, const Snapshot& snapshot) {
  if (snapshot.stages.empty() || !snapshot.stages.back().decision) return false;
  const bool is_dead_end =
      lacks_winner(snapshot.stages.back()) && !context.sweep.stages[snapshot.stages.size() - 1].baseline;
  return is_dead_end || snapshot.stages.size() == context.sweep.stages.size();
}

Records accept_cancel(const Context& context, const Snapshot& snapshot) {
  if (!context.cancel_requested) return {};
  if (!snapshot.cancelled) return {context.record(store::CancelAccepted{*context.cancel_requested})};
  if (snapshot.unassigned.empty()) return {};
  return {context.record(store::TrialsAbandoned{ids_of(snapshot.unassigned), trial_state::kCancelled,
                                                "the sweep was cancelled"})};
}

Records end_jobs(const Context& context, const Snapshot& snapshot) {
  Records records;
  for (const auto& job : snapshot.jobs) {
    if (!job.left && job.submission == store::submission::kUnsent && should_cancel(snapshot, job)) {
      records.push_back(context.record(store::JobLeft{job.plan.job, store::job_state::kCancelled}));
    }
    std::ranges::move(settle_job(context, job), std::back_inserter(records));
  }
  return records;
}

Records advance_stage(const Context& context, const Snapshot& snapshot) {
  if (snapshot.cancelled) return {};
  if (snapshot.outcomes) return {context.record(decide_stage(context, snapshot))};
  if ((!snapshot.stages.empty() && !snapshot.stages.back().decision) || has_no_more_stages(context, snapshot))
    return {};

  Records records;
  store::StageOpened opened{static_cast<int>(snapshot.stages.size()), stage_gpus(context, snapshot.stages),
                            snapshot.stages.empty() ? 0 : snapshot.stages.back().last_trial};
  for (const auto& trial : expand_stage(context, snapshot.stages)) {
    records.push_back(context.record(trial));
    opened.last_trial = trial.number;
  }
  records.push_back(context.record(opened));
  return records;
}

Records release_idle_jobs(const Context& context, const Snapshot& snapshot) {
  Records records;
  for (const auto& job : snapshot.jobs) {
    if (!job.closed && !job.left && !job.has_open_trials)
      records.push_back(context.record(store::BatchAssigned{job.plan.job, job.batches + 1}));
  }
  return records;
}

Records finish(const Context& context, const Snapshot& snapshot) {
  const bool complete = has_no_more_stages(context, snapshot);
  if (!snapshot.jobs.empty() || (!complete && !snapshot.cancelled)) return {};
  if (!complete)
    return {context.record(store::ClusterFinished{store::sweep_state::kCancelled, "it was cancelled"})};
  for (std::size_t i = snapshot.stages.size(); i-- > 0;) {
    if (!lacks_winner(snapshot.stages[i])) continue;
    return {context.record(store::ClusterFinished{
        store::sweep_state::kFailed, fmt::format("stage '{}' has no winner; {}", context.sweep.stages[i].name,
                                                 snapshot.stages[i].decision->note)})};
  }
  return {context.record(store::ClusterFinished{store::sweep_state::kDone})};
}

}  // namespace

Records decide(const Context& context, const Snapshot& snapshot) {
  if (snapshot.finished) return {};
  // Jobs are released only after the next stage has had its chance to use them.
  for (const auto step : {accept_cancel, end_jobs, advance_stage, assign_trials, release_idle_jobs, finish}) {
    if (Records records = step(context, snapshot); !records.empty()) return records;
  }
  return {};
}

bool should_cancel(const Snapshot& snapshot, const store::JobState& job) {
  if (job.left || job.departure == departure::kQueueClosed) return false;
  // A running job leaves by itself when it finds its queue closed.
  return (snapshot.cancelled && !(job.closed && job.is_working())) || (job.closed && !job.runner_started);
}

}  // namespace trawl::plan
