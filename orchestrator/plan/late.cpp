#include "orchestrator/plan/late.h"

#include <fmt/format.h>
#include <algorithm>
#include <functional>

#include "orchestrator/plan/baseline.h"

namespace trawl::plan {

namespace {

constexpr double kLeastPatience = 10 * kMinute;

// Of the longest wait that has ended.
constexpr double kPatienceInWaits = 2;

std::size_t first_undecided(const store::Snapshot& snapshot) {
  return std::ranges::find_if(snapshot.stages, [](const auto& one) { return !one.decision; }) -
         snapshot.stages.begin();
}

bool is_out_of_proportion(const Context& context, const store::Snapshot& snapshot, const std::string& gpu) {
  double patience = kLeastPatience;
  for (const store::Wait& wait : snapshot.waits) {
    if (wait.started) patience = std::max(patience, kPatienceInWaits * wait.seconds);
  }
  return std::ranges::any_of(snapshot.jobs, [&](const store::OpenJob& job) {
    if (job.plan.gpu != gpu || !job.is_waiting()) return false;
    const double expected = job.observed.empty() ? 0 : job.observed.back().expected_start.value_or(0);
    return context.now - job.waiting_since.value_or(context.now) > patience ||
           expected > context.now + patience;
  });
}

// Why the job's trials are given up.
std::optional<std::string> has_waited_too_long(const Context& context, const store::Snapshot& snapshot,
                                               const store::OpenJob& job) {
  // While the scheduler is silent the job may well have started.
  if (!job.is_waiting() || !job.waiting_since || snapshot.trouble || context.site().is_local())
    return std::nullopt;
  const double waited = context.now - *job.waiting_since;
  if (const auto& limit = context.sweep.stages[job.stage].max_wait; limit && waited > *limit)
    return fmt::format("{} did not come within the max_wait of {}", job.plan.gpu, format_duration(*limit));
  const bool is_late = std::ranges::any_of(snapshot.stages, [&](const store::OpenedStage& stage) {
    return stage.decision && is_one_of(job.plan.gpu, stage.decision->late);
  });
  if (!is_late || waited <= kLateJobKept || job.stage >= std::ssize(snapshot.stages) ||
      !snapshot.stages[job.stage].decision)
    return std::nullopt;
  return fmt::format("{} did not come within {}", job.plan.gpu, format_duration(kLateJobKept));
}

store::Records give_up(const Context& context, const store::Snapshot& snapshot, const std::string& cause,
                       const std::function<bool(const std::string& gpu, int stage)>& is_unwanted) {
  store::Records records;
  store::TrialsAbandoned abandoned{{}, TrialState::kCancelled, cause};
  for (const store::OpenTrial& trial : snapshot.unassigned) {
    if (is_unwanted(trial.gpu, trial.stage)) abandoned.trials.push_back(trial.id);
  }
  if (!abandoned.trials.empty()) records.push_back(context.record(abandoned));
  for (const store::OpenJob& job : snapshot.jobs) {
    if (job.has_open_trials && !job.left && !job.withdrawn && is_unwanted(job.plan.gpu, job.stage))
      records.push_back(
          context.record(store::JobWithdrawn{job.plan.job, store::Withdrawal::kWaitedTooLong, cause}));
  }
  return records;
}

}  // namespace

bool is_ready_to_decide(const Context& context, const store::Snapshot& snapshot) {
  if (!snapshot.outcomes) return false;
  if (snapshot.awaited.empty()) return true;
  const spec::Stage& stage = context.sweep.stages[first_undecided(snapshot)];
  // A result on the CPU is no reason to do without every GPU.
  const bool has_result = std::ranges::any_of(*snapshot.outcomes, [&](const store::Trial& trial) {
    return trial.state == TrialState::kDone && trial.has_gpu() && !is_one_of(trial.gpu, snapshot.awaited);
  });
  if (!has_result || stage.max_wait || snapshot.trouble || context.site().is_local()) return false;
  return (stage.baseline && context.cluster().fits_protocol) ||
         std::ranges::all_of(snapshot.awaited,
                             [&](const auto& gpu) { return is_out_of_proportion(context, snapshot, gpu); });
}

store::Records start_on_idle_job(const Context& context, const store::Snapshot& snapshot) {
  if (!context.cluster().fits_protocol || snapshot.stages.size() != 1 ||
      snapshot.stages[0].gpus != snapshot.awaited || snapshot.awaited.empty() ||
      !context.sweep.stages[0].baseline)
    return {};
  for (const store::OpenJob& job : snapshot.jobs) {
    if (job.is_idle() && job.plan.gpu_count > 0) return add_baseline_on(context, snapshot, job.plan.gpu);
  }
  return {};
}

store::Records give_up_trials(const Context& context, const store::Snapshot& snapshot, bool is_dead_end) {
  for (const auto& cancelled : context.requests.cancelled_gpus) {
    auto records = give_up(context, snapshot, fmt::format("you gave up {}", cancelled),
                           [&](const std::string& gpu, int /*stage*/) { return gpu == cancelled; });
    if (!records.empty()) return records;
  }
  for (const store::OpenJob& job : snapshot.jobs) {
    const auto cause = has_waited_too_long(context, snapshot, job);
    if (!cause) continue;
    // Trials of later stages have been waiting behind it.
    auto records =
        give_up(context, {.unassigned = snapshot.unassigned}, *cause,
                [&](const std::string& gpu, int stage) { return gpu == job.plan.gpu && stage > job.stage; });
    records.push_back(
        context.record(store::JobWithdrawn{job.plan.job, store::Withdrawal::kWaitedTooLong, *cause}));
    return records;
  }
  if (!is_dead_end) return {};
  return give_up(context, snapshot, "the sweep stopped before its stage",
                 [&](const std::string& /*gpu*/, int stage) { return stage >= std::ssize(snapshot.stages); });
}

}  // namespace trawl::plan
