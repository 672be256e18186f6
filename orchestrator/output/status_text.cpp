#include "orchestrator/output/status_text.h"

#include <fmt/chrono.h>

#include <cmath>

#include "common/text/units.h"
#include "orchestrator/output/colour.h"
#include "orchestrator/output/progress_line.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/site/site.h"
#include "orchestrator/store/records.h"

namespace trawl::output {
namespace {

constexpr std::size_t kMostFailuresShown = 10;
constexpr std::size_t kMostEndedJobsShown = 12;

std::string painted_state(std::string_view state) { return painted(state, tone_of_state(state)); }

std::string stage_bar(const analysis::StageStatus& stage) {
  if (stage.state != analysis::StageState::kRunning || stage.trials == 0) return "";
  return progress_bar(static_cast<double>(stage.finished_trials()) / static_cast<double>(stage.trials));
}

// "in 2h10m (Tue 14:30)"
std::string describe_expected_start(std::optional<double> start, double now) {
  if (!start) return "";
  if (start <= now) return "any moment";
  const auto seconds = static_cast<std::time_t>(*start);
  std::tm local{};
  return fmt::format("in {} ({:%a %H:%M})", format_duration(std::ceil(*start - now)),
                     *::localtime_r(&seconds, &local));
}

std::string describe_stages(const std::vector<analysis::StageStatus>& stages) {
  Table table({"stage", "mode", "state", ">trials", "progress", "of which", "winner"});
  for (const analysis::StageStatus& stage : stages) {
    Strings others;
    for (const auto& [state, count] : stage.trial_states) {
      if (state != TrialState::kDone && state != TrialState::kPending)
        others.push_back(fmt::format("{} {}", count, state));
    }
    table.add({stage.name, name_of(stage.mode), name_of(stage.state),
               stage.trials == 0 ? "" : fmt::format("{}/{}", stage.finished_trials(), stage.trials),
               stage_bar(stage), join(others), describe_stage_result(stage)});
  }
  return table.render_in_colour("  ");
}

std::string describe_jobs(const std::vector<store::JobSummary>& jobs, double now) {
  Table table({"job", "gpu", "resources", "state", ">waited", ">ran", "expected start", "why"});
  std::size_t hidden = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const store::JobSummary& job = jobs[i];
    if (job.state == store::JobState::kCompleted && i + kMostEndedJobsShown < jobs.size()) {
      ++hidden;
      continue;
    }
    const auto since = [](std::optional<double> start, std::optional<double> end) {
      return start && end ? format_duration(std::max(0.0, *end - *start)) : "";
    };
    Settings resources = stated_settings(job.resources);
    if (job.walltime_s) resources[kTime] = *job.walltime_s;
    table.add(
        {job.job_id.value_or("-"), job.gpu, describe_settings(resources),
         job.attempt > 1 ? fmt::format("{} (attempt {})", job.state, job.attempt) : name_of(job.state),
         job.state == store::JobState::kQueued ? since(job.eligible, now)
         : job.wait_at_least_s                 ? "at least " + duration_cell(job.wait_at_least_s)
                                               : duration_cell(job.wait_s),
         since(job.started, job.state == store::JobState::kRunning ? job.ended.value_or(now) : job.ended),
         describe_expected_start(job.expected_start, now), job.reason.value_or("")});
  }
  return table.render_in_colour("  ") +
         (hidden == 0 ? "" : fmt::format("  and {} that completed earlier\n", hidden));
}

std::string describe_failures(const std::vector<store::FailureGroup>& failures, bool has_logs) {
  Table table({"trial", "stage", "state", "cause"});
  for (std::size_t i = 0; i < std::min(failures.size(), kMostFailuresShown); ++i) {
    const store::FailureGroup& failure = failures[i];
    const std::int64_t others = failure.trials - 1;
    table.add({short_id(failure.trial_id) + (others == 0 ? "" : fmt::format(" +{}", others)), failure.stage,
               name_of(failure.state), failure.cause.value_or("")});
  }
  if (!has_logs) return table.render_in_colour("  ");
  const std::string more = failures.size() > kMostFailuresShown ? "'trawl export' lists every cause; " : "";
  return fmt::format("{}  {}'trawl logs {}' shows a trial's output\n", table.render_in_colour("  "), more,
                     failures[0].trial_id);
}

std::string describe_cluster(const analysis::ClusterStatus& cluster, bool has_logs, double now) {
  std::string text = fmt::format("\n{} ({}): {}\n", cluster.name, cluster.scheduler,
                                 painted_state(cluster.needs_login ? "needs login" : name_of(cluster.state)));
  if (cluster.state == store::SweepState::kPaused)
    text += fmt::format("  {}\n", one_line(cluster.message.value_or("")));
  if (cluster.trouble) {
    text +=
        fmt::format("  There has been no answer for {}, so what follows is at least that old. {}\n",
                    format_duration(now - cluster.trouble_since.value_or(now)), one_line(*cluster.trouble));
  }
  if (cluster.needs_login) text += "  The sweep carries on there. To fetch its results, type: trawl login\n";
  text += describe_stages(cluster.stages);
  for (const store::RunningTrial& trial : cluster.running) {
    text += fmt::format("  Measuring {} ({}) for {}\n", short_id(trial.trial_id),
                        configuration_cell(trial.gpu, trial.swept),
                        format_duration(std::max(0.0, std::floor(now - trial.started))));
  }
  if (!cluster.jobs.empty()) text += "\n" + describe_jobs(cluster.jobs, now);
  if (!cluster.failures.empty()) text += "\n" + describe_failures(cluster.failures, has_logs);
  for (const store::FlagGroup& warning : cluster.warnings)
    text += fmt::format("  {}\n", painted(describe_warning(warning), Tone::kWarning));
  for (const auto& notice : cluster.notices) text += fmt::format("  Note: {}\n", one_line(notice));
  return text;
}

std::string describe_controller(const analysis::SweepStatus& status) {
  if (status.controller)
    return fmt::format("Its controller is process {} on {}.\n", status.controller->pid,
                       one_line(status.controller->host));
  const auto all_use = [&](const char* driver) {
    return std::ranges::all_of(status.clusters, [&](const analysis::ClusterStatus& cluster) {
      return cluster.controller == driver && !cluster.ssh;
    });
  };
  if (all_use(spec::driver::kJob))
    return fmt::format("Small jobs make its passes. To make one now, type: trawl advance {}\n", status.id);
  if (all_use(spec::driver::kNone)) return "It moves on only when 'trawl advance' is run.\n";
  return fmt::format("No controller is running, so nothing here will move on. Type: trawl resume {}\n",
                     status.id);
}

}  // namespace

std::string describe_stage_result(const analysis::StageStatus& stage) {
  if (stage.winners.empty()) return one_line(stage.note.value_or(""));
  const analysis::WinnerStatus& winner = stage.winners[0];
  std::string text = configuration_cell(winner.gpu, winner.chosen);
  if (winner.samples_per_s) text += fmt::format(": {} samples/s", figure_cell(winner.samples_per_s));
  if (winner.ties > 0) text += ", tied with " + counted(winner.ties, "other");
  if (stage.recommended.size() > 1) text += fmt::format("; {} is close", stage.recommended[1]);
  return stage.note ? fmt::format("{} ({})", text, one_line(*stage.note)) : text;
}

std::string describe_warning(const store::FlagGroup& warning) {
  return fmt::format("Warning: in {} of stage {} ({}{}), {}", counted(warning.trials, "trial"),
                     one_line(warning.stage), warning.trials > 1 ? "first " : "", short_id(warning.trial_id),
                     warning.message);
}

std::string describe_status(const analysis::SweepStatus& status, double now) {
  std::string text = fmt::format("Sweep {} ({}): {}, submitted {} ago\n", one_line(status.name), status.id,
                                 painted_state(name_of(status.state)),
                                 format_duration(std::max(0.0, now - status.submitted)));
  if (status.imported_from)
    text += fmt::format("It was imported from {}, and can only be read.\n", one_line(*status.imported_from));
  if (status.state == store::SweepState::kRunning) text += describe_controller(status);
  for (const analysis::ClusterStatus& cluster : status.clusters)
    text += describe_cluster(cluster, !status.imported_from, now);
  return text;
}

}  // namespace trawl::output
