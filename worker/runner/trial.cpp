#include "worker/runner/trial.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>

#include "common/clock.h"
#include "common/error.h"
#include "common/processes.h"
#include "common/protocol.h"
#include "common/units.h"
#include "worker/runner/launch.h"
#include "worker/runner/printed_figures.h"
#include "worker/runner/provenance.h"
#include "worker/runner/shared_files.h"
#include "worker/runner/signals.h"
#include "worker/runner/telemetry.h"
#include "worker/runner/verdict.h"

namespace trawl::runner {
namespace {

// Looks at the events are spaced out as a trial goes on, since each takes a little of its CPU.
constexpr double kShortestPoll = 0.05;
constexpr double kLongestPoll = 0.25;
constexpr double kPollShare = 0.1;
constexpr double kTickInterval = 0.5;
// The stop is named this far ahead, so that every rank sees it before reaching it.
constexpr double kStopLead = 0.4;
constexpr std::int64_t kFewestStepsAhead = 2;
constexpr double kProfilePatience = 3;
constexpr double kStopGrace = 3;
constexpr double kTerminateGrace = 3;
constexpr std::int64_t kLargestLog = 256 * kMebibyte;
constexpr std::int64_t kQuotedLogBytes = 8192;

class TrialRun {
 public:
  explicit TrialRun(const TrialSetting& setting)
      : setting_(setting),
        files_{TemporaryFolder(setting.scratch)},
        printed_(setting.batch, setting.trial, setting.log),
        events_(files_.events(), reported_, !printed_.gives_steps()),
        stop_rule_(setting.measure, setting.race) {}

  std::optional<TrialEnded> run() {
    persist(setting_.job_deadline, [&] {
      fs::remove_all(setting_.trial_folder);
      fs::create_directories(setting_.trial_folder);
      if (!setting_.batch.reporter.is_null()) fs::create_directories(setting_.notes_folder);
    });
    const Command command = prepare_launch(setting_, files_);
    if (setting_.trial.gpu != protocol::kNoGpu) gpus_ = gpus_seen_with(command.environment);
    Telemetry telemetry(gpus_);
    ending_.started = steady_time();
    try {
      child_.emplace(command, setting_.log, setting_.log);
    } catch (const Failure& failure) {
      ending_.fault = {trial_state::kFailed, failure.what()};
    }
    if (child_) watch(telemetry);
    telemetry.finish();
    std::error_code kept_unless_empty;
    fs::remove(setting_.trial_folder, kept_unless_empty);
    if (interrupted_) return std::nullopt;
    return result(telemetry);
  }

 private:
  // A profiled trial ends by itself, unless it takes no notice of the request.
  bool awaits_profile() const {
    const Json& asked = setting_.batch.profile;
    if (asked.is_null() || !reported_.profile.is_null()) return false;
    const double steps = asked.value("repeat", 1.0) *
                         (asked.value("wait", 0.0) + asked.value("warmup", 0.0) + asked.value("active", 0.0));
    return static_cast<double>(reported_.steps.after_first().steps) < kProfilePatience * (steps + 1);
  }

  // Such as an accuracy that is printed only at the end.
  bool awaits_printed_figure() const {
    const Objective& objective = setting_.batch.contest.objective;
    const auto is_missing = [&](const std::string& metric) {
      return setting_.batch.patterns.contains(metric) && !gives_rate(metric) && !printed_.has_seen(metric);
    };
    return is_missing(objective.metric) ||
           std::ranges::any_of(objective.constraints, is_missing, &Constraint::metric);
  }

  Stop verdict_so_far() {
    if (ending_.stop != Stop::kNotYet || reported_.fault || awaits_profile() || awaits_printed_figure())
      return Stop::kNotYet;
    // Rates may be printed too seldom for the rule to see enough of them.
    if (reported_.last_printed_rate && reported_.steps.reported_steps() > 1 &&
        steady_time() - reported_.first_step_seen >= setting_.measure.max_time)
      return Stop::kEnough;
    return stop_rule_.judge(reported_.steps);
  }

  double poll_interval() const {
    if (reported_.steps.reported_steps() == 0 || setting_.on_new_epoch) return kShortestPoll;
    return std::clamp(kPollShare * (steady_time() - reported_.first_step_seen), kShortestPoll, kLongestPoll);
  }

  void watch(Telemetry& telemetry) {
    std::optional<ExitStatus> status;
    bool backlog = false;
    while (!(status = child_->wait_for(backlog ? 0 : poll_interval()))) {
      const std::int64_t turns = reported_.steps.turns();
      events_.read_more();
      backlog = events_.read_more();
      printed_.read_more(reported_);
      if (setting_.on_new_epoch && reported_.steps.turns() > turns) setting_.on_new_epoch();
      if (const Stop stop = verdict_so_far(); stop != Stop::kNotYet) {
        telemetry.sample();
        ask_to_stop(stop);
      }
      telemetry.sample_if_due();
      if (must_end()) {
        status = terminate();
        break;
      }
    }
    ending_.status = *status;
    kill_descendants();
    while (events_.read_more()) {
    }
    printed_.read_more(reported_, true);
    if (ending_.stop == Stop::kNotYet && !ending_.fault && job_is_ending()) interrupted_ = true;
  }

  void ask_to_stop(Stop stop) {
    ending_.stop = stop;
    stopped_at_ = steady_time();
    reported_.is_measuring = false;
    const std::int64_t steps = events_.step_events();
    // A program that only prints does not know of the stop file.
    if (steps == 0) {
      leave_by_ = stopped_at_;
      return;
    }
    const double step_time = std::max(1e-7, reported_.steps.after_first().seconds /
                                                static_cast<double>(std::max<std::int64_t>(1, steps - 1)));
    const auto ahead = std::max<std::int64_t>(kFewestStepsAhead, std::llround(kStopLead / step_time));
    const fs::path draft = files_.folder.path() / "stop.draft";
    write_file(draft, fmt::format("{}\n", steps + ahead));
    fs::rename(draft, files_.stop());
    // A workload's own clock may run faster than ours, so the wait for its last steps is bounded by ours.
    const double wall_step_time = (steady_time() - ending_.started) / static_cast<double>(steps);
    leave_by_ =
        steady_time() + kStopGrace + 2 * static_cast<double>(ahead) * std::min(step_time, wall_step_time);
  }

  bool must_end() {
    const double now = steady_time();
    if (termination_requested() || now >= setting_.job_deadline) {
      interrupted_ = ending_.stop == Stop::kNotYet;
      return true;
    }
    if (reported_.fault && !leave_by_) leave_by_ = now + kStopGrace;
    if (leave_by_) return now >= *leave_by_;
    if (now - ending_.started >= setting_.trial.timeout) {
      ending_.fault = {trial_state::kTimeout,
                       fmt::format("it was still running at the trial_timeout of {}, after {}",
                                   format_duration(setting_.trial.timeout),
                                   counted(static_cast<double>(reported_.steps.reported_steps()), "step"))};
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

  TrialEnded result(const Telemetry& telemetry) {
    ending_.kernel_ran_out_of_memory = !ending_.status.succeeded() && kernel_oom_kills() > earlier_oom_kills_;
    ending_.end_of_log = setting_.log.read(std::max(log_begin_, setting_.log.size() - kQuotedLogBytes));
    TrialEnded result = judge(setting_.batch, reported_, ending_);
    const Window measured{measuring_began(reported_, result), stopped_at_.value_or(reported_.last_step_seen)};
    add_usage(result, telemetry.summary(measured, setting_.trial.cpus));
    result.telemetry = telemetry.series();
    result.provenance.update(describe_gpus(gpus_));
    if (std::ssize(allowed_cpus()) < setting_.trial.cpus) result.flags.emplace_back("fewer_cpus");
    if (setting_.trial.gpu != protocol::kNoGpu && setting_.batch.mode != protocol::kNoopMode &&
        result.provenance.value("device", Json()) == protocol::kNoGpu)
      result.flags.emplace_back("gpu_unused");
    return result;
  }

  const TrialSetting& setting_;
  ProtocolFiles files_;
  Reported reported_;
  PrintedFigures printed_;
  EventReader events_;
  StopRule stop_rule_;
  std::vector<Gpu> gpus_;
  const std::int64_t log_begin_ = setting_.log.size();
  const std::int64_t earlier_oom_kills_ = kernel_oom_kills();
  double next_tick_ = steady_time() + kTickInterval;
  std::optional<double> stopped_at_;
  std::optional<double> leave_by_;
  std::optional<Child> child_;
  Ending ending_;
  bool interrupted_ = false;
};

}  // namespace

std::optional<TrialEnded> run_trial(const TrialSetting& setting) { return TrialRun(setting).run(); }

}  // namespace trawl::runner
