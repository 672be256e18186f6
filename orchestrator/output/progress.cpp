#include "orchestrator/output/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>

#include "common/os/subprocess.h"
#include "common/text/units.h"
#include "orchestrator/output/progress_line.h"
#include "orchestrator/output/status_text.h"
#include "orchestrator/output/table.h"
#include "orchestrator/plan/estimate.h"
#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::output {
namespace {

using analysis::StageState;
using store::JobState;

// A larger stage is reported in tenths.
constexpr std::int64_t kMostTrialsListed = 60;

std::string describe_outcome(const store::Trial& trial) {
  const std::string label =
      fmt::format("  {:<4} {}", short_id(trial.id), configuration_cell(trial.gpu, trial.swept));
  if (!trial.rate)
    return fmt::format("{:<42}  {}{}{}", label, trial.state, trial.cause ? ": " : "",
                       trial.cause.value_or(""));

  return fmt::format("{:<42} {:>10} samples/s {}{}", label, format_figure(trial.rate->value),
                     margin_cell(trial.rate),
                     !trial.ran                           ? "  reused"
                     : trial.state == TrialState::kPruned ? "  pruned"
                     : trial.run > 1 ? fmt::format("  measured again ({})", counted(trial.run, "run"))
                                     : "");
}

}  // namespace

Progress::Progress(const spec::Sweep& sweep) {
  for (const plan::StageEstimate& stage : plan::estimate_stages(sweep))
    planned_trials_.push_back(stage.trials);
}

Progress::~Progress() { erase_status_line(); }

void Progress::update(const store::Database& database, const analysis::SweepStatus& status) {
  status_ = status;
  for (const analysis::ClusterStatus& cluster : status.clusters) {
    prefix_ = status.clusters.size() > 1 ? fmt::format("[{}] ", cluster.name) : "";
    // What it shows is about to be replaced.
    if (cluster.retry_pending) continue;
    for (int index = 0; index < std::ssize(cluster.stages); ++index) {
      const analysis::StageStatus& stage = cluster.stages[index];
      if (stage.state == StageState::kWaiting || stage.state == StageState::kNotRun) break;
      report_stage(database, status, cluster, index);
    }
    report_jobs(cluster);
    for (const auto& notice : cluster.notices) tell("Note: " + notice);
    for (const auto& warning : cluster.warnings)
      tell_once(prefix_ + dump(Json::array({warning.stage, warning.flag})), describe_warning(warning),
                Tone::kWarning);
    if (cluster.trouble)
      tell((cluster.needs_login ? "It needs a login; type 'trawl login' in another terminal. "
                                : "There is no answer; waiting for one. ") +
           *cluster.trouble);
  }
  prefix_.clear();
}

void Progress::report_stage(const store::Database& database, const analysis::SweepStatus& status,
                            const analysis::ClusterStatus& cluster, int index) {
  const analysis::StageStatus& stage = cluster.stages[index];
  const std::string key = fmt::format("{} {}", cluster.name, index);
  if (told_.contains(key)) return;
  const std::int64_t trials = stage.trials;
  tell_once(key + " heading",
            fmt::format("Stage {}/{}, {} ({}): {}", index + 1, cluster.stages.size(), stage.name, stage.mode,
                        counted(trials, "trial")),
            Tone::kStrong);
  if (trials <= kMostTrialsListed) {
    for (const auto& trial : store::load_outcomes(database, {status.id, cluster.name}, index))
      tell_once(fmt::format("{} {}", trial.id, trial.run), describe_outcome(trial),
                has_failed(trial.state) ? Tone::kBad : Tone::kPlain);
  } else if (const std::int64_t tenths = 10 * stage.finished_trials() / trials; tenths > 0) {
    tell_once(fmt::format("{} {}", key, tenths),
              fmt::format("  {} of {} trials", stage.finished_trials(), trials));
  }
  if (stage.state == StageState::kRunning || stage.state == StageState::kCancelled) return;
  tell_once(key,
            fmt::format("  {}: {}",
                        stage.state == StageState::kSkipped ? "skipped"
                        : stage.winners.empty()             ? "no winner"
                                                            : "winner",
                        describe_stage_result(stage)),
            tone_of_state(name_of(stage.state)));
}

void Progress::report_jobs(const analysis::ClusterStatus& cluster) {
  for (const store::JobSummary& job : cluster.jobs) {
    const JobState state = job.state;
    const bool is_routine = state == JobState::kRunning || state == JobState::kCompleted ||
                            state == JobState::kSubmitting ||
                            (state == JobState::kQueued && cluster.scheduler == scheduler::kLocal);
    if (is_routine || (!job.reason && (state == JobState::kQueued || state == JobState::kUnsent))) continue;
    const std::string name = job.job_id ? "job " + *job.job_id : "a job";
    tell(fmt::format("  {} for {} is {}{}{}", name, job.gpu, state, job.reason ? ": " : "",
                     job.reason.value_or("")));
  }
}

void Progress::tell(const std::string& line, Tone tone) { tell_once(prefix_ + line, line, tone); }

void Progress::tell_once(const std::string& key, const std::string& line, Tone tone) {
  if (!told_.insert(key).second) return;
  erase_status_line();
  fmt::print(stderr, "{}{}\n", prefix_, painted(one_line(line), tone, stderr));
}

void Progress::redraw(double now) {
  winsize window{};
  if (!is_terminal(stderr) || ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) return;
  erase_status_line();
  fmt::print(stderr, "{:.{}}", progress_line(status_, planned_trials_, now), window.ws_col - 1);
  drawn_ = true;
}

void Progress::erase_status_line() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace trawl::output
