#include "worker/runner/trial.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>

#include <cmath>
#include <csignal>

#include "common/clock.h"
#include "common/error.h"
#include "common/placeholders.h"
#include "common/processes.h"
#include "common/protocol.h"
#include "common/units.h"
#include "worker/runner/process_tree.h"
#include "worker/runner/shared_files.h"
#include "worker/runner/signals.h"
#include "worker/runner/verdict.h"

namespace trawl::runner {
namespace {

constexpr double kPollInterval = 0.05;
constexpr double kTickInterval = 0.5;
// The stop is named this far ahead, so that every rank sees it before reaching it.
constexpr double kStopLead = 0.25;
constexpr std::int64_t kFewestStepsAhead = 2;
constexpr double kStopGrace = 3;
constexpr double kTerminateGrace = 3;
constexpr std::int64_t kLargestLog = 256 * kMebibyte;
constexpr std::int64_t kQuotedLogBytes = 8192;

class TrialRun {
 public:
  explicit TrialRun(const TrialSetting& setting)
      : setting_(setting),
        files_(setting.scratch),
        events_(events_file()),
        stop_rule_(setting.batch.measure) {}

  std::optional<TrialEnded> run() {
    persist(setting_.job_deadline, [&] {
      fs::remove_all(setting_.trial_folder);
      fs::create_directories(setting_.trial_folder);
    });
    try {
      write_file(params_file(), dump(setting_.trial.params));
      child_.emplace(command(), setting_.log, setting_.log);
    } catch (const Failure& failure) {
      ending_.fault = {trial_state::kFailed, failure.what()};
    }
    if (child_) watch();
    kill_descendants();
    std::error_code kept_unless_empty;
    fs::remove(setting_.trial_folder, kept_unless_empty);
    if (interrupted_) return std::nullopt;
    return result();
  }

 private:
  fs::path events_file() const { return files_.path() / "events"; }
  fs::path params_file() const { return files_.path() / "params.json"; }
  fs::path stop_file() const { return files_.path() / "stop"; }

  Command command() const {
    const auto& [batch, trial] = std::tie(setting_.batch, setting_.trial);
    Json values = {{"trial_dir", setting_.trial_folder.string()},
                   {"trial_id", trial.id},
                   {"mode", batch.mode},
                   {"gpu", trial.gpu},
                   {"cpus", trial.cpus}};
    values[kDataPlaceholder] = setting_.data_folder;
    values.update(trial.params);
    Command command{.folder = batch.cwd, .before_exec = [this] { restrain_child(); }};
    for (const auto& argument : batch.command)
      command.arguments.push_back(fill_placeholders(argument, values));
    if (batch.command.empty()) command.arguments = {batch.worker, "run", dump(builtin_workload())};

    Environment& environment = command.environment;
    // The job may hold a whole node's GPUs, and a trial gets one or none.
    if (trial.gpu == protocol::kNoGpu) environment["CUDA_VISIBLE_DEVICES"] = "";
    if (const auto devices = environment.find("CUDA_VISIBLE_DEVICES"); devices != environment.end())
      devices->second = split(devices->second, ',')[0];
    if (!setting_.data_folder.empty()) environment[protocol::kDataDirVariable] = setting_.data_folder;
    if (trial.confined && environment.contains("SRUN_CPUS_PER_TASK"))
      environment["SRUN_CPUS_PER_TASK"] = std::to_string(trial.cpus);
    environment["PWD"] = batch.cwd;
    // Otherwise Python's last lines are lost when it is killed.
    environment["PYTHONUNBUFFERED"] = "1";
    for (const auto& [name, value] : trial.env) environment[name] = fill_placeholders(value, values);
    environment[protocol::kVersionVariable] = protocol::kVersion;
    environment[protocol::kParamsVariable] = params_file();
    environment[protocol::kModeVariable] = batch.mode;
    environment[protocol::kGpuVariable] = trial.gpu;
    environment[protocol::kCpusVariable] = std::to_string(trial.cpus);
    environment[protocol::kEventsVariable] = events_file();
    environment[protocol::kStopVariable] = stop_file();
    environment[protocol::kTrialDirVariable] = setting_.trial_folder;
    return command;
  }

  Json builtin_workload() const {
    Json workload = setting_.batch.builtin;
    Json& dataset = workload["dataset"];
    if (!setting_.data_folder.empty() && dataset.contains("path")) {
      dataset["path"] = fill_placeholders(dataset["path"].get<std::string>(),
                                          {{kDataPlaceholder, setting_.data_folder.string()}});
    }
    return workload;
  }

  void restrain_child() const {
    // A runner that is killed outright takes the workload with it.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!setting_.trial.confined) return;
    cpu_set_t mask;
    CPU_ZERO(&mask);
    for (int cpu : cpus_) {
      if (CPU_COUNT(&mask) < setting_.trial.cpus) CPU_SET(cpu, &mask);
    }
    ::sched_setaffinity(0, sizeof mask, &mask);
  }

  void watch() {
    std::optional<ExitStatus> status;
    bool backlog = false;
    while (!(status = child_->wait_for(backlog ? 0 : kPollInterval))) {
      events_.read_more();
      backlog = events_.read_more();
      if (!ending_.stopped && !events_.reported().fault && stop_rule_.seen_enough(events_.reported().steps))
        ask_to_stop();
      if (must_end()) {
        status = terminate();
        break;
      }
    }
    ending_.status = *status;
    kill_descendants();
    while (events_.read_more()) {
    }
    if (!ending_.stopped && !ending_.fault && job_is_ending()) interrupted_ = true;
  }

  void ask_to_stop() {
    const StepSeries& series = events_.reported().steps;
    const double step_time =
        std::max(1e-7, series.after_first().seconds / static_cast<double>(series.after_first().steps));
    const auto ahead = std::max<std::int64_t>(kFewestStepsAhead, std::llround(kStopLead / step_time));
    const fs::path draft = files_.path() / "stop.draft";
    write_file(draft, fmt::format("{}\n", series.steps() + ahead));
    fs::rename(draft, stop_file());
    // A workload's own clock may run faster than ours, so the wait for its last steps is bounded by ours.
    const double wall_step_time = (steady_time() - started_) / static_cast<double>(series.steps());
    leave_by_ =
        steady_time() + kStopGrace + 2 * static_cast<double>(ahead) * std::min(step_time, wall_step_time);
    ending_.stopped = true;
    events_.stop_measuring();
  }

  bool must_end() {
    const double now = steady_time();
    if (termination_requested() || now >= setting_.job_deadline) {
      interrupted_ = !ending_.stopped;
      return true;
    }
    if (events_.reported().fault && !leave_by_) leave_by_ = now + kStopGrace;
    if (leave_by_) return now >= *leave_by_;
    if (now - started_ >= setting_.trial.timeout) {
      ending_.fault = {trial_state::kTimeout,
                       fmt::format("it was still running at the trial_timeout of {}, after {}",
                                   format_duration(setting_.trial.timeout),
                                   counted(static_cast<double>(events_.reported().steps.steps()), "step"))};
    } else if (now >= next_tick_) {
      next_tick_ = now + kTickInterval;
      setting_.tick();
      ending_.fault = check_limits();
    }
    return ending_.fault.has_value();
  }

  std::optional<Fault> check_limits() const {
    if (setting_.log.size() - log_begin_ > kLargestLog) {
      return Fault{trial_state::kFailed,
                   fmt::format("it printed more than the limit of {}", format_bytes(kLargestLog))};
    }
    const auto& limit = setting_.trial.mem;
    if (const auto used = limit ? memory_above(*limit) : std::nullopt) {
      return Fault{trial_state::kOutOfMemory,
                   fmt::format("it used {} of memory, more than resources.mem ({})", format_bytes(*used),
                               format_bytes(*limit))};
    }
    return std::nullopt;
  }

  ExitStatus terminate() {
    const bool out_of_memory = ending_.fault && ending_.fault->state == trial_state::kOutOfMemory;
    child_->signal_group(SIGTERM);
    const auto status = child_->wait_for(out_of_memory ? 0 : kTerminateGrace);
    child_->signal_group(SIGKILL);
    return status.value_or(ExitStatus{.signal = SIGKILL});
  }

  // A scheduler signals every process of a job, in no set order, and some programs answer by exiting 0.
  // So an exit that may have had that cause waits a moment for the runner's own signal.
  bool job_is_ending() const {
    const ExitStatus& status = ending_.status;
    if (take_termination_warning() || status.signal == SIGTERM || status.code == 128 + SIGTERM) {
      const double patience = steady_time() + 1;
      while (!termination_requested() && steady_time() < patience) sleep_for(0.01);
    }
    return termination_requested();
  }

  TrialEnded result() {
    ending_.kernel_ran_out_of_memory = !ending_.status.succeeded() && kernel_oom_kills() > earlier_oom_kills_;
    ending_.end_of_log = setting_.log.read(std::max(log_begin_, setting_.log.size() - kQuotedLogBytes));
    TrialEnded result = judge(setting_.batch, events_.reported(), ending_);
    if (std::ssize(cpus_) < setting_.trial.cpus) result.flags.emplace_back("fewer_cpus");
    return result;
  }

  const TrialSetting& setting_;
  TemporaryFolder files_;
  EventReader events_;
  StopRule stop_rule_;
  const std::vector<int> cpus_ = allowed_cpus();
  const std::int64_t log_begin_ = setting_.log.size();
  const std::int64_t earlier_oom_kills_ = kernel_oom_kills();
  const double started_ = steady_time();
  double next_tick_ = started_ + kTickInterval;
  std::optional<double> leave_by_;
  std::optional<Child> child_;
  Ending ending_;
  bool interrupted_ = false;
};

}  // namespace

std::optional<TrialEnded> run_trial(const TrialSetting& setting) { return TrialRun(setting).run(); }

}  // namespace trawl::runner
