#include "orchestrator/output/progress_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/text/units.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

using analysis::ClusterStatus;

// Fewer say little of how long one takes.
constexpr double kTrialsForAnEstimate = 2;

struct TrialTally {
  double finished = 0;
  double left = 0;
};

TrialTally tally_trials(const ClusterStatus& cluster, const std::vector<std::int64_t>& planned,
                        std::size_t clusters) {
  TrialTally tally;
  for (std::size_t i = 0; i < cluster.stages.size(); ++i) {
    const analysis::StageStatus& stage = cluster.stages[i];
    const auto skipped = stage.trial_states.find(TrialState::kSkipped);
    // Those took no time.
    tally.finished += static_cast<double>(stage.finished_trials() -
                                          (skipped == stage.trial_states.end() ? 0 : skipped->second));
    tally.left += stage.state == analysis::StageState::kWaiting
                      ? static_cast<double>(planned.at(i)) / static_cast<double>(clusters)
                      : static_cast<double>(stage.trials - stage.finished_trials());
  }
  return tally;
}

// In which any of its jobs ran, so that neither the queue nor jobs side by side count.
double seconds_at_work(const ClusterStatus& cluster, double now) {
  std::vector<std::pair<double, double>> spans;
  for (const store::JobSummary& job : cluster.jobs) {
    if (job.started) spans.emplace_back(*job.started, job.ended.value_or(now));
  }
  std::ranges::sort(spans);
  double seconds = 0, counted_until = 0;
  for (const auto& [start, end] : spans) {
    seconds += std::max(0.0, end - std::max(start, counted_until));
    counted_until = std::max(counted_until, end);
  }
  return seconds;
}

std::string roughly(double seconds) {
  const double unit = seconds < kMinute ? 10 : kMinute;
  return format_duration(unit * std::max(1.0, std::ceil(seconds / unit)));
}

std::string describe_wait(const store::JobSummary& job, double now) {
  Strings details;
  if (job.reason) details.push_back(*job.reason);
  if (job.expected_start > now) details.push_back("expected in " + roughly(*job.expected_start - now));
  return fmt::format("waiting in the queue for {}{}", job.gpu,
                     details.empty() ? "" : " (" + join(details) + ")");
}

std::string describe_activity(const ClusterStatus& cluster, double now) {
  if (cluster.trouble) return "waiting for " + cluster.name + " to answer";
  const auto stage =
      std::ranges::find(cluster.stages, analysis::StageState::kRunning, &analysis::StageStatus::state);
  if (stage == cluster.stages.end()) return "finishing";
  const std::string place = fmt::format("{} {}/{}: ", stage->name, stage->finished_trials(), stage->trials);
  if (!cluster.running.empty())
    return place + "measuring " + configuration_cell(cluster.running[0].gpu, cluster.running[0].swept);
  for (const auto state : {store::JobState::kQueued, store::JobState::kUnsent}) {
    const auto job = std::ranges::find(cluster.jobs, state, &store::JobSummary::state);
    if (job != cluster.jobs.end() && cluster.scheduler != scheduler::kLocal)
      return place + describe_wait(*job, now);
  }
  return place + "setting up";
}

}  // namespace

std::string progress_bar(double share) {
  constexpr int kLength = 10;
  // Three tenths of ten must be three.
  const auto filled = static_cast<std::size_t>(kLength * share + 1e-9);
  return fmt::format("[{:.<{}}]", std::string(filled, '#'), kLength);
}

std::string progress_line(const analysis::SweepStatus& status, const std::vector<std::int64_t>& planned,
                          double now) {
  TrialTally all;
  double seconds_left = 0;
  bool can_estimate = true;
  Strings activities;
  for (const ClusterStatus& cluster : status.clusters) {
    const TrialTally tally = tally_trials(cluster, planned, status.clusters.size());
    all.finished += tally.finished;
    if (cluster.state != store::SweepState::kRunning) continue;
    all.left += tally.left;
    activities.push_back((status.clusters.size() > 1 ? cluster.name + " " : "") +
                         describe_activity(cluster, now));
    if (tally.finished < kTrialsForAnEstimate) can_estimate = false;
    if (can_estimate)
      seconds_left = std::max(seconds_left, seconds_at_work(cluster, now) / tally.finished * tally.left);
  }
  const bool has_queue = std::ranges::any_of(
      status.clusters, [](const ClusterStatus& cluster) { return cluster.scheduler != scheduler::kLocal; });
  const std::string left = can_estimate ? fmt::format(", about {} left{}", roughly(seconds_left),
                                                      has_queue ? " plus the queue" : "")
                                        : "";
  return one_line(fmt::format("{} {}{} | {}",
                              progress_bar(all.finished / std::max(1.0, all.finished + all.left)),
                              format_duration(std::max(0.0, std::floor(now - status.submitted))), left,
                              activities.empty() ? "finishing" : join(activities, "; ")));
}

}  // namespace trawl::output
