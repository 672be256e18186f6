#include "worker/runner/trial/trial.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/processes.h"
#include "common/protocol.h"
#include "common/text/units.h"
#include "common/trial/flags.h"
#include "worker/runner/job/shared_files.h"
#include "worker/runner/process/local_process.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/ranks/blame.h"
#include "worker/runner/ranks/job_usage.h"
#include "worker/runner/ranks/rank_processes.h"
#include "worker/runner/ranks/rank_report.h"
#include "worker/runner/trial/output_signs.h"
#include "worker/runner/trial/parameter_routes.h"
#include "worker/runner/trial/printed_figures.h"
#include "worker/runner/trial/silence.h"
#include "worker/runner/trial/verdict.h"

namespace trawl::runner {
namespace {

// Looks at the events are spaced out as a trial goes on, since each takes a little of its CPU.
constexpr double kShortestPoll = 0.05;
constexpr double kLongestPoll = 0.25;
constexpr double kPollShare = 0.1;
constexpr double kTickInterval = 0.5;
// The stop is named this far ahead, so that every rank sees it before reaching it.
constexpr double kStopLead = 0.4;
// Between several ranks, the steps and the stop have further to go.
constexpr double kStopLeadOfRanks = 1;
constexpr std::int64_t kFewestStepsAhead = 2;
constexpr double kProfilePatience = 3;
// Stacks are sampled for both of these, unless the stage's max_time is over first.
constexpr double kSampledSeconds = 5;
constexpr std::int64_t kSampledSteps = 60;
constexpr double kStopGrace = 3;
// Ranks take their leave of each other, and mpitrace writes only then.
constexpr double kStopGraceOfRanks = 20;
// After one rank has failed, for the others to say what they know.
constexpr double kFailureGrace = 0.5;
// Ranks hang when no step has come for the longer of a time, and so many steps' time.
constexpr double kLongestStall = 2 * kMinute;
constexpr double kStepsInAStall = 20;
constexpr double kTerminateGrace = 3;
constexpr double kSilenceLookInterval = 5;

class TrialRun {
 public:
  explicit TrialRun(const TrialSetting& setting)
      : setting_(setting),
        has_agents_(setting.has_agents()),
        scratch_(setting.scratch),
        printed_(setting.work, setting.trial, setting.log),
        events_(setting.trial.resources.ranks() * setting.copies, has_agents_ || setting.copies > 1,
                !printed_.gives_steps(), reported_),
        stop_rule_(setting.measure, setting.race) {}

  std::optional<TrialEnded> run() {
    persist(setting_.job_deadline, [&] {
      fs::remove_all(setting_.trial_folder);
      fs::create_directories(setting_.trial_folder);
      if (!setting_.work.reporter.is_null()) fs::create_directories(setting_.notes_folder);
      if (setting_.work.ranks) shared_.emplace(setting_.trial_folder.parent_path());
    });
    try {
      start();
      ending_.started = steady_time();
      watch();
    } catch (const Failure& failure) {
      if (processes_) processes_->terminate(0);
      ending_.error = {TrialState::kFailed, failure.what()};
      interrupted_ = has_agents_ && job_is_ending();
    }
    TrialEnded ended = result();
    std::error_code kept_unless_empty;
    fs::remove(setting_.trial_folder, kept_unless_empty);
    return interrupted_ ? std::nullopt : std::optional(std::move(ended));
  }

  // Its ranks were ended from outside, and the job was not.
  bool was_disturbed() const { return disturbed_; }

 private:
  bool has_several_ranks() const {
    return setting_.trial.resources.ranks() > 1 || events_.ranks().size() > 1;
  }

  bool awaits_a_copy() const {
    return setting_.copies > 1 && std::ssize(events_.members()) < setting_.copies;
  }

  void start() {
    if (setting_.copies > 1 && (has_agents_ || printed_.gives_steps()))
      throw Failure(
          "runs_per_gpu needs a program that no launcher starts, and whose steps are not read from its "
          "output");
    if (has_agents_) {
      processes_ = std::make_unique<RankProcesses>(setting_, shared_.value().path());
      return;
    }
    // The one process has what all ranks of its node are to have.
    const TrialOrder& trial = setting_.trial;
    Launch launch = describe_launch(setting_);
    launch.cpus = trial.resources.cpus_per_node();
    launch.mem = trial.resources.mem_per_node();
    launch.copies = setting_.copies;
    ProtocolFiles files{scratch_.path()};
    if (shared_) {
      launch.protocol[protocol::kSharedDirVariable] = shared_->path();
      launch.defaults["MASTER_ADDR"] = trial.resources.nodes > 1 ? host_name() : "127.0.0.1";
      launch.defaults["MASTER_PORT"] = std::to_string(Listener(true).port());
      if (trial.resources.nodes > 1) files.folder = shared_->path();
    }
    stop_file_ = files.stop();
    std::vector<int> cpus = trial.confined ? allowed_cpus() : std::vector<int>{};
    cpus.resize(std::min<std::size_t>(cpus.size(), launch.cpus));
    processes_ = std::make_unique<LocalProcess>(launch, setting_.program.environment, files, Placement{cpus},
                                                setting_.log);
  }

  // A profiled trial ends by itself, unless it takes no notice of the request.
  bool awaits_profile() const {
    const Json& asked = setting_.work.profile;
    if (asked.is_null() || !reported_.profile.is_null()) return false;
    if (asks_for_lines(asked)) {
      const double seconds = steady_time() - reported_.first_step_seen;
      return seconds < setting_.measure.max_time &&
             (seconds < kSampledSeconds || reported_.steps.reported_steps() < kSampledSteps);
    }
    const double steps = asked.value("repeat", 1.0) *
                         (asked.value("wait", 0.0) + asked.value("warmup", 0.0) + asked.value("active", 0.0));
    return static_cast<double>(reported_.steps.after_first().steps) < kProfilePatience * (steps + 1);
  }

  // Such as an accuracy that is printed only at the end.
  bool awaits_printed_figure() const {
    const Objective& objective = setting_.work.rules.objective;
    const auto is_missing = [&](const std::string& metric) {
      return setting_.work.patterns.contains(metric) && !gives_rate(metric) && !printed_.has_seen(metric);
    };
    return is_missing(objective.metric) ||
           std::ranges::any_of(objective.constraints, is_missing, &Constraint::metric);
  }

  bool has_failed_rank() const {
    return std::ranges::any_of(processes_->exits(),
                               [](const Exit& exit) { return !exit.status().succeeded(); });
  }

  void size_printed_steps() {
    printed_.size_steps(reported_, events_.ranks().at(0).reader.reported, processes_->has_read_params());
  }

  // The rule starts afresh with the steps. Printed steps are logged as one sample each, so a race is too.
  void renew_stop_rule() {
    const std::pair basis(events_.restarts(), setting_.race ? reported_.samples_per_printed_step : 1);
    if (std::exchange(stop_rule_basis_, basis) == basis) return;
    std::optional<Race> race = setting_.race;
    if (race) race = {race->leader / basis.second, race->bar / basis.second, race->spread};
    stop_rule_ = StopRule(setting_.measure, race);
  }

  Stop verdict_so_far() {
    if (ending_.stop != Stop::kNotYet || reported_.error || has_failed_rank() || awaits_profile() ||
        awaits_a_copy() || awaits_printed_figure())
      return Stop::kNotYet;
    // Rates may be printed too seldom for the rule to see enough of them.
    if (reported_.last_printed_rate && reported_.steps.reported_steps() > 1 &&
        steady_time() - reported_.first_step_seen >= setting_.measure.max_time)
      return Stop::kEnough;
    return stop_rule_.judge(reported_.steps);
  }

  double poll_interval() const {
    if (reported_.steps.reported_steps() == 0 || setting_.on_new_epoch || !setting_.evicted.empty())
      return kShortestPoll;
    return std::clamp(kPollShare * (steady_time() - reported_.first_step_seen), kShortestPoll, kLongestPoll);
  }

  void watch() {
    bool backlog = false;
    while (!processes_->wait_for(backlog ? 0 : poll_interval())) {
      const std::int64_t turns = reported_.steps.turns();
      backlog = processes_->pass_events(events_);
      events_.merge();
      printed_.read_more(reported_);
      size_printed_steps();
      renew_stop_rule();
      if (setting_.on_look) setting_.on_look(reported_.steps.reported_steps() > 0, stop_file_);
      if (reported_.steps.turns() > turns) {
        if (setting_.on_new_epoch) setting_.on_new_epoch();
        processes_->note_new_epoch();
      }
      if (const Stop stop = verdict_so_far(); stop != Stop::kNotYet) ask_to_stop(stop);
      if (must_end()) {
        processes_->terminate(
            ending_.error && ending_.error->state == TrialState::kOutOfMemory ? 0 : kTerminateGrace);
        break;
      }
    }
    while (processes_->pass_events(events_)) events_.merge();
    events_.merge(true);
    printed_.read_more(reported_, true);
    size_printed_steps();
    if (ending_.error && ending_.error->state == TrialState::kTimeout && has_several_ranks()) {
      if (const std::string culprit = who_held_up(*processes_, events_, setting_.trial.resources.ranks());
          !culprit.empty())
        ending_.error->cause += "; " + culprit;
    }
    const bool ended_by_itself = ending_.stop == Stop::kNotYet && !ending_.error;
    blame_rank(*processes_, events_, reported_, ending_);
    if (awaits_a_copy() && !ending_.error && !reported_.error && !has_failed_rank())
      ending_.error = {TrialState::kFailed, "not all of its copies reported steps"};
    if (ending_.end_of_log.empty()) ending_.end_of_log = output_since(log_begin_);
    if (ended_by_itself && job_is_ending()) interrupted_ = true;
    disturbed_ =
        ended_by_itself && has_agents_ && std::ranges::any_of(processes_->exits(), [](const Exit& exit) {
          return exit.was_lost || (exit.signal == SIGTERM && !exit.was_ended);
        });
  }

  double step_time() const {
    return std::max(1e-7,
                    reported_.steps.after_first().seconds /
                        static_cast<double>(std::max<std::int64_t>(1, reported_.steps.reported_steps() - 1)));
  }

  void ask_to_stop(Stop stop) {
    ending_.stop = stop;
    stopped_at_ = steady_time();
    events_.stop_measuring();
    const std::int64_t steps = events_.step_events();
    // A program that only prints does not know of the stop file.
    if (steps == 0) {
      processes_->ask_to_stop(0);
      leave_by_ = stopped_at_;
      return;
    }
    const double step =
        printed_.gives_steps() ? (*stopped_at_ - ending_.started) / static_cast<double>(steps) : step_time();
    const auto ahead = std::max<std::int64_t>(
        kFewestStepsAhead, std::llround((has_several_ranks() ? kStopLeadOfRanks : kStopLead) / step));
    processes_->ask_to_stop(steps + ahead);
    // A workload's own clock may run faster than ours, so the wait for its last steps is bounded by ours.
    const double wall_step_time = (steady_time() - ending_.started) / static_cast<double>(steps);
    const bool needs_longer = has_several_ranks() || !setting_.work.launch.mpitrace.empty();
    leave_by_ = steady_time() + (needs_longer ? kStopGraceOfRanks : kStopGrace) +
                2 * static_cast<double>(ahead) * std::min(step, wall_step_time);
  }

  bool must_end() {
    const double now = steady_time();
    if (termination_requested() || now >= setting_.job_deadline) {
      interrupted_ = ending_.stop == Stop::kNotYet;
      return true;
    }
    if (reported_.error && !leave_by_) leave_by_ = now + kStopGrace;
    if (has_failed_rank())
      leave_by_ = std::min(leave_by_.value_or(HUGE_VAL), now + (stopped_at_ ? kStopGrace : kFailureGrace));
    if (leave_by_) return now >= *leave_by_;
    if (const double timeout = setting_.timeout.value_or(setting_.trial.timeout);
        now - ending_.started >= timeout) {
      ending_.error = {
          TrialState::kTimeout,
          fmt::format("it was still running at the trial_timeout of {}, after {}", format_duration(timeout),
                      counted(static_cast<double>(reported_.steps.reported_steps()), "step"))};
      if (is_mute()) ending_.error->flag = trial_flag::kNoSteps;
    } else if (now >= next_tick_) {
      next_tick_ = now + kTickInterval;
      setting_.tick();
      ending_.error = check_limits();
      if (!ending_.error) ending_.error = check_silence();
    }
    return ending_.error.has_value();
  }

  // At most the last few kilobytes.
  std::string output_since(std::int64_t offset) const {
    return setting_.log.read(std::max(offset, setting_.log.size() - kQuotedLogBytes));
  }

  bool is_mute() const {
    return needs_rate(setting_.work) && reported_.steps.reported_steps() == 0 &&
           (reported_.startup != Startup::kReports || printed_.gives_steps());
  }

  std::optional<TrialError> check_silence() {
    const WorkItem& work = setting_.work;
    const double seconds = steady_time() - ending_.started;
    // A program that is known to trawl may keep its rate for its last line, or its events in a buffer.
    if (setting_.includes_setup || work.has_result || work.has_own_timeout || work.command.empty() ||
        printed_.gives_steps() || !is_mute() || processes_->has_read_params() || seconds < next_silence_look_)
      return std::nullopt;
    next_silence_look_ = seconds + kSilenceLookInterval;
    if (!meter_) meter_.emplace();
    const std::string output = output_since(std::exchange(output_seen_, setting_.log.size()));
    const auto cause =
        silence_.look({seconds, reported_.startup, printed_lines(output), meter_->read().read_bytes});
    if (!cause) return std::nullopt;
    return TrialError{.state = TrialState::kTimeout, .cause = *cause, .flag = trial_flag::kNoSteps};
  }

  std::optional<TrialError> check_limits() const {
    // Each process answers for its own output, and this is that of all ranks.
    if (const auto cause = printed_too_much(setting_.log.size() - log_begin_))
      return TrialError{TrialState::kFailed, *cause};
    if (const auto since = events_.waiting_since(); since && !awaits_printed_figure()) {
      const double limit =
          std::max({kLongestStall, kStepsInAStall * step_time(), 2 * reported_.steps.first().seconds});
      if (steady_time() > *since + limit)
        return TrialError{TrialState::kTimeout,
                          fmt::format("its ranks hung, with no step for {}", format_duration(limit))};
    }
    return processes_->check_memory();
  }

  // A scheduler signals every process of a job, in no set order, and some programs answer by exiting 0.
  // So an exit that may have had that cause waits a moment for the runner's own signal.
  bool job_is_ending() const {
    const ExitStatus& status = ending_.status;
    if (take_termination_warning() || status.signal == SIGTERM || status.code == 128 + SIGTERM ||
        ending_.was_lost) {
      const double patience = steady_time() + 1;
      while (!termination_requested() && steady_time() < patience) sleep_for(0.01);
    }
    return termination_requested();
  }

  TrialEnded result() {
    ending_.had_gpu = setting_.trial.has_gpu();
    TrialEnded result = judge(setting_.work, reported_, ending_);
    if (!processes_) return result;
    const Window measured{measuring_began(reported_, result), stopped_at_.value_or(reported_.last_step_seen)};
    const std::vector<Usage> usages = processes_->dismiss(measured);
    // A sum over some of the ranks would mislead.
    if (!has_agents_ || std::ssize(usages) == setting_.trial.resources.ranks()) {
      Usage usage = combine_usage(usages);
      if (!has_agents_) share_among_own_ranks(usage, setting_.trial);
      add_usage(result, usage.figures, std::max({1, usage.gpus, setting_.trial.resources.gpus()}));
      result.telemetry = usage.series;
      result.provenance.update(usage.gpu_facts);
      if (usage.read_params && !setting_.work.command.empty())
        record_routes(result, setting_.work, setting_.trial, *usage.read_params);
      if (usage.has_fewer_cpus) result.flags.emplace_back(trial_flag::kFewerCpus);
    }
    if (std::ranges::any_of(usages, &Usage::is_slowed_by_protection))
      result.flags.emplace_back(trial_flag::kSlowedByProtection);
    if (setting_.copies == 1 && (setting_.work.ranks || has_several_ranks()))
      add_rank_report(result, setting_, *processes_, events_, reported_, usages);
    if (setting_.trial.has_gpu() && setting_.work.mode != Mode::kNoop &&
        result.provenance.value("device", Json()) == protocol::kNoGpu)
      result.flags.emplace_back(trial_flag::kGpuUnused);
    return result;
  }

  const TrialSetting& setting_;
  const bool has_agents_;
  TemporaryFolder scratch_;
  // For ranks on any node.
  std::optional<TemporaryFolder> shared_;
  fs::path stop_file_;
  Reported reported_;
  PrintedFigures printed_;
  JobEvents events_;
  StopRule stop_rule_;
  std::pair<int, double> stop_rule_basis_{0, 1};
  const std::int64_t log_begin_ = setting_.log.size();
  SilenceWatch silence_;
  std::optional<TreeMeter> meter_;
  std::int64_t output_seen_ = log_begin_;
  double next_silence_look_ = kSilenceLookInterval;
  double next_tick_ = steady_time() + kTickInterval;
  std::optional<double> stopped_at_;
  std::optional<double> leave_by_;
  std::unique_ptr<TrialProcesses> processes_;
  Ending ending_;
  bool interrupted_ = false;
  bool disturbed_ = false;
};

}  // namespace

std::optional<TrialEnded> run_trial(const TrialSetting& setting) {
  // With a grace time, Slurm warns of a preemption by signalling the job's steps alone. A second run either
  // fits in that time, or is interrupted with the job and so is not blamed.
  {
    TrialRun first(setting);
    if (auto result = first.run(); !result || !first.was_disturbed()) return result;
  }
  std::string note = "trawl: its ranks were ended from outside, so it starts again\n";
  setting.log.write(note);
  return TrialRun(setting).run();
}

}  // namespace trawl::runner
