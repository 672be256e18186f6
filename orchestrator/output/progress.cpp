#include "orchestrator/output/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>

#include "common/os/subprocess.h"
#include "common/text/units.h"
#include "orchestrator/output/status_text.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/site/site.h"
#include "orchestrator/store/snapshot.h"
#include "orchestrator/store/trial_id.h"

namespace trawl::output {
namespace {

namespace job_state = store::job_state;

// A larger stage is reported in tenths.
constexpr std::int64_t kMostTrialsListed = 60;

std::string describe_outcome(const store::TrialOutcome& trial) {
  const std::string label =
      fmt::format("  {:<4} {}", store::short_id(trial.id), configuration_cell(trial.gpu, trial.swept));
  if (!trial.samples_per_s)
    return fmt::format("{:<42}  {}{}{}", label, trial.state, trial.cause.empty() ? "" : ": ", trial.cause);
  const bool is_second_run = trial.measurements.contains("first_samples_per_s");
  return fmt::format("{:<42} {:>10} samples/s {}{}", label, format_figure(*trial.samples_per_s),
                     trial.ci_high ? margin_cell(*trial.samples_per_s, *trial.ci_high) : "",
                     !trial.ran                            ? "  reused"
                     : trial.state == trial_state::kPruned ? "  pruned"
                     : is_second_run                       ? "  measured again"
                                                           : "");
}

}  // namespace

Progress::~Progress() { erase_status_line(); }

void Progress::update(const store::Database& database, const Json& status) {
  Strings summaries;
  for (const Json& cluster : status["clusters"]) {
    prefix_ = status["clusters"].size() > 1 ? fmt::format("[{}] ", text_cell(cluster["name"])) : "";
    // What it shows is about to be replaced.
    if (cluster["retry_pending"] == true) continue;
    for (int index = 0; index < std::ssize(cluster["stages"]); ++index) {
      const Json& stage = cluster["stages"][index];
      if (stage["state"] == "waiting" || stage["state"] == "not run") break;
      report_stage(database, status, cluster, index);
      if (stage["state"] != store::sweep_state::kRunning) continue;
      summaries.push_back(fmt::format("{}{} {}/{}", prefix_, text_cell(stage["name"]), finished_trials(stage),
                                      text_cell(stage["trials"])));
    }
    report_jobs(cluster);
    for (const Json& notice : cluster["notices"]) tell("Note: " + text_cell(notice));
    for (const Json& warning : cluster["warnings"])
      tell_once(prefix_ + dump(Json::array({warning["stage"], warning["flag"]})), describe_warning(warning));
    if (!cluster["trouble"].is_null())
      tell((cluster["needs_login"] == true ? "It needs a login; type 'trawl login' in another terminal. "
                                           : "There is no answer; waiting for one. ") +
           text_cell(cluster["trouble"]));
    const auto queued = std::ranges::count_if(
        cluster["jobs"], [](const Json& job) { return job["state"] == job_state::kQueued; });
    if (queued > 0) summaries.push_back(counted(queued, "job") + " queued");
  }
  prefix_.clear();
  summary_ = summaries.empty() ? "finishing" : join(summaries);
}

void Progress::report_stage(const store::Database& database, const Json& status, const Json& cluster,
                            int index) {
  const Json& stage = cluster["stages"][index];
  const std::string key = fmt::format("{} {}", text_cell(cluster["name"]), index);
  if (told_.contains(key)) return;
  const std::int64_t trials = stage["trials"];
  tell(fmt::format("Stage {}/{}, {} ({}): {}", index + 1, cluster["stages"].size(), text_cell(stage["name"]),
                   text_cell(stage["mode"]), counted(trials, "trial")));
  if (trials <= kMostTrialsListed) {
    for (const auto& trial : store::load_outcomes(database, {status["id"], cluster["name"]}, index))
      tell_once(fmt::format("{} {}", trial.id, trial.run), describe_outcome(trial));
  } else if (const std::int64_t tenths = 10 * finished_trials(stage) / trials; tenths > 0) {
    tell_once(fmt::format("{} {}", key, tenths),
              fmt::format("  {} of {} trials", finished_trials(stage), trials));
  }
  if (stage["state"] == store::sweep_state::kRunning || stage["state"] == store::sweep_state::kCancelled)
    return;
  tell_once(key, fmt::format("  {}: {}",
                             stage["state"] == "skipped" ? "skipped"
                             : stage["winners"].empty()  ? "no winner"
                                                         : "winner",
                             describe_stage_result(stage)));
}

void Progress::report_jobs(const Json& cluster) {
  for (const Json& job : cluster["jobs"]) {
    const std::string state = job["state"];
    const bool is_routine = state == job_state::kRunning || state == job_state::kCompleted ||
                            state == "submitting" ||
                            (state == job_state::kQueued && cluster["scheduler"] == spec::kLocalScheduler);
    if (is_routine || (job["reason"].is_null() && (state == job_state::kQueued || state == "unsent")))
      continue;
    const std::string name = job["job_id"].is_null() ? "a job" : "job " + text_cell(job["job_id"]);
    tell(fmt::format("  {} for {} is {}{}{}", name, text_cell(job["gpu"]), state,
                     job["reason"].is_null() ? "" : ": ", text_cell(job["reason"])));
  }
}

void Progress::tell(const std::string& line) { tell_once(prefix_ + line, line); }

void Progress::tell_once(const std::string& key, const std::string& line) {
  if (!told_.insert(key).second) return;
  erase_status_line();
  fmt::print(stderr, "{}{}\n", prefix_, one_line(line));
}

void Progress::redraw(double elapsed) {
  winsize window{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0 ||
      environment_variable("TERM") == "dumb")
    return;
  erase_status_line();
  fmt::print(stderr, "{:.{}}", fmt::format("[{}] {}", format_duration(std::floor(elapsed)), summary_),
             window.ws_col - 1);
  drawn_ = true;
}

void Progress::erase_status_line() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace trawl::output
