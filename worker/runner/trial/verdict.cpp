#include "worker/runner/trial/verdict.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>

#include "common/text/output_pattern.h"
#include "common/trial/flags.h"
#include "worker/runner/trial/output_signs.h"

namespace trawl::runner {
namespace {

constexpr std::size_t kLongestQuote = 300;
constexpr std::int64_t kFewSteps = 10;
// Sums and squares of larger figures overflow, and JSON has no infinity.
constexpr double kLargestFigure = 1e100;
constexpr double kMaterialTurn = 0.01;
constexpr double kMaterialThrottling = 0.1;

std::string last_words(const Strings& log) {
  return log.empty() ? "" : ": " + log.back().substr(0, kLongestQuote);
}

TrialError explain_exit(const Ending& ending) {
  const Strings log = printed_lines(ending.end_of_log);
  const std::string subject = ending.rank.empty() ? "it" : ending.rank;
  if (ending.was_lost)
    return {TrialState::kFailed, subject + " was lost: its launcher ended it, or its node no longer answers"};
  // Any other signal came from elsewhere, whatever was printed before it.
  const bool gave_up = ending.status.signal == 0 || ending.status.signal == SIGABRT;
  if (const auto line = gave_up ? final_memory_error(log) : std::nullopt) {
    return {TrialState::kOutOfMemory,
            (ending.rank.empty() ? "" : ending.rank + ": ") + line->substr(0, kLongestQuote)};
  }
  if (!ending.had_gpu && ends_for_lack_of_gpu(log)) {
    return {
        .state = TrialState::kSkipped,
        .cause = fmt::format("the program needs a GPU{}; it gets one where its stage's 'gpus' names a type",
                             log.empty() ? "" : " (" + log.back().substr(0, kLongestQuote) + ")"),
        .flag = trial_flag::kNeedsGpu};
  }
  // The victim may be the program, a program under a shell, or one of its loader processes.
  const bool killed = ending.status.signal == SIGKILL || ending.status.code == 128 + SIGKILL ||
                      contains(ending.end_of_log, "Killed");
  if (killed && ending.kernel_ran_out_of_memory) {
    return {TrialState::kOutOfMemory,
            "the kernel killed " + subject + " for lack of memory; raise resources.mem"};
  }
  return {TrialState::kFailed, subject + " " + ending.status.describe() + last_words(log)};
}

std::string explain_silence(const WorkItem& work) {
  for (const auto& [metric, pattern] : work.patterns) {
    if (gives_rate(metric))
      return fmt::format("it exited with status 0, and no line that it printed matches '{}'", pattern);
  }
  return R"(it exited with status 0 but reported no steps; each is a whole line of $TRAWL_EVENTS, with "event": "step")";
}

std::string remedy_for_no_steps(const WorkItem& work, const Ending& ending) {
  if (work.command.empty()) return "";
  if (const auto entry = suggest_rate_pattern(printed_lines(ending.end_of_log)))
    return fmt::format(
        ". It prints a rate; to measure that, add --set 'workload.metrics={{{0}}}' to the command line, or "
        "this to the sweep's workload: metrics: {{{0}}}",
        *entry);
  if (ending.error && ending.error->state == TrialState::kTimeout)
    return ". If it needs longer to start, set trial_timeout. If it is not a PyTorch program, have it print "
           "its rate and name that in workload.metrics";
  return "";
}

std::optional<TrialError> find_error(const WorkItem& work, const Reported& reported, const Ending& ending) {
  if (reported.error) return reported.error;
  if (ending.error) return ending.error;
  if (ending.stop == Stop::kNotYet && !ending.status.succeeded()) return explain_exit(ending);
  if (reported.mode && *reported.mode != name_of(work.mode)) {
    return TrialError{TrialState::kFailed, fmt::format("it ran in mode '{}' when $TRAWL_MODE asked for '{}'",
                                                       *reported.mode, work.mode)};
  }
  if (needs_rate(work) && reported.steps.reported_steps() == 0) {
    // One that announced its start speaks the protocol, and may give steps with other values.
    const bool is_mute = reported.startup != Startup::kReports || !work.patterns.empty();
    return TrialError{.state = TrialState::kFailed,
                      .cause = explain_silence(work),
                      .flag = is_mute ? trial_flag::kNoSteps : nullptr};
  }
  // In other modes the model sees one batch again and again, or none.
  if (reported.has_diverged && work.mode == Mode::kTrain)
    return TrialError{.state = TrialState::kFailed,
                      .cause = "its loss was not a finite number",
                      .flag = trial_flag::kDiverged};
  return std::nullopt;
}

void record_rate(TrialEnded& result, const StepLog& log, const RateEstimate& estimate,
                 const MeasureRule& rule) {
  const double rate = estimate.rate();
  result.rate = {rate};
  if (estimate.margin)
    result.rate->interval = {rate * std::max(0.0, 1 - *estimate.margin), rate * (1 + *estimate.margin)};
  const Span& measured = estimate.measured;
  if (measured.steps < kFewSteps) result.flags.emplace_back(trial_flag::kFewSteps);
  if (!estimate.settled) result.flags.emplace_back(trial_flag::kUnsettled);
  if (estimate.drifting) result.flags.emplace_back(trial_flag::kDrift);
  if (estimate.bursty) result.flags.emplace_back(trial_flag::kBursts);
  if (estimate.turn_inferred && estimate.turn_share > kMaterialTurn)
    result.flags.emplace_back(trial_flag::kTurnInferred);
  if (rule.within > 0 && estimate.margin > rule.within && result.state == TrialState::kDone)
    result.flags.emplace_back(trial_flag::kWideInterval);

  auto& figures = result.measurements;
  const auto steps = static_cast<double>(measured.steps) * log.steps_per_cycle();
  figures["measured_steps"] = steps;
  figures["measured_s"] = measured.seconds;
  figures["step_s"] = measured.seconds / steps;
  figures["warmup_steps"] = static_cast<double>(estimate.warmup.steps) * log.steps_per_cycle();
  figures["warmup_s"] = estimate.warmup.seconds;
  for (const auto& [name, seconds] : measured.phases) figures["phase." + name] = seconds / steps;
  if (estimate.turn_seconds) {
    figures["epoch_turn_s"] = *estimate.turn_seconds;
    figures["steady_samples_per_s"] = estimate.steady_rate();
  }
}

bool is_storable(double figure) { return std::abs(figure) <= kLargestFigure; }

void derive_figures(Measurements& figures, double rate) {
  if (figures.contains("epoch_samples")) figures["epoch_s"] = figures["epoch_samples"] / rate;
  if (figures.contains("tokens_per_sample")) figures["tokens_per_s"] = figures["tokens_per_sample"] * rate;
  if (!figures.contains("flops_per_sample")) return;
  figures["flops_per_s"] = figures["flops_per_sample"] * rate;
  if (figures.contains("peak_flops") && figures["peak_flops"] > 0)
    figures["peak_flops_share"] = figures["flops_per_s"] / figures["peak_flops"];
}

}  // namespace

bool needs_rate(const WorkItem& work) {
  return work.patterns.empty() || work.rules.objective.metric == kRateMetric;
}

TrialEnded judge(const WorkItem& work, const Reported& reported, const Ending& ending) {
  TrialEnded result{{.state = TrialState::kDone,
                     .measurements = reported.metrics,
                     .provenance = reported.provenance,
                     .used = reported.used_params}};
  result.profile = reported.profile;
  auto error = find_error(work, reported, ending);
  auto estimate = reported.steps.estimate();
  if (estimate) estimate->measured.samples *= reported.samples_per_printed_step;
  // A size that the program printed is the one that it used.
  if (const auto size = figure_in(reported.metrics, kBatchSize); size && work.patterns.contains(kBatchSize))
    result.used[kBatchSize] = std::llround(std::clamp(*size, 0.0, 1e15));
  if (!error && !estimate && reported.steps.reported_steps() > 0 && !reported.last_printed_rate) {
    error = {TrialState::kFailed,
             "it never left warm-up: there were no samples and time after its first step"};
  }
  const double rate = estimate ? estimate->rate()
                               : reported.last_printed_rate.value_or(1) * reported.samples_per_printed_step;
  if (!error && !(is_storable(rate) && is_storable(1 / rate) &&
                  (!estimate || is_storable(estimate->margin.value_or(0)))))
    error = {TrialState::kFailed,
             "its rate is too large or small to be true; check the steps' samples and seconds"};
  if (error) {
    result.state = error->state;
    result.cause = error->cause;
    if (error->flag != nullptr) result.flags.emplace_back(error->flag);
    if (result.has_flag(trial_flag::kNoSteps))
      result.cause = error->cause + remedy_for_no_steps(work, ending);
    return result;
  }
  if (reported.is_batch_assumed) result.flags.emplace_back(trial_flag::kBatchAssumed);
  if (!work.profile.is_null()) result.flags.emplace_back(trial_flag::kProfiled);
  if (work.mode != Mode::kTrain && !reported.mode) result.flags.emplace_back(trial_flag::kUnconfirmed);
  if (!estimate) {
    // One printed rate, such as a summary at the end, is all that there is to go by.
    if (reported.last_printed_rate) result.rate = {rate};
    if (result.rate) result.flags.emplace_back(trial_flag::kFewSteps);
    return result;
  }
  if (ending.stop == Stop::kLost) {
    result.state = TrialState::kPruned;
    result.cause = "it was stopped early, being no better than the leader";
  }
  record_rate(result, reported.steps, *estimate, work.measure);
  derive_figures(result.measurements, estimate->rate());
  if (reported.last_printed_rate) {
    // Lines are not steps.
    for (const char* name : {"step_s", "warmup_steps"}) result.measurements.erase(name);
    return result;
  }
  const double first_step = reported.steps.first().seconds / reported.steps.steps_per_cycle();
  result.measurements["first_step_s"] = first_step;
  result.measurements["startup_s"] = std::max(0.0, reported.first_step_seen - ending.started - first_step);
  // Wide enough for events that are written in bursts. It catches milliseconds, and GPU launches timed as
  // steps.
  const double claimed = reported.steps.after_first().seconds;
  const double seen = reported.last_step_seen - reported.first_step_seen;
  if (std::max(claimed, seen) > 2 * std::min(claimed, seen) + 2)
    result.flags.emplace_back(trial_flag::kClockMismatch);
  return result;
}

double measuring_began(const Reported& reported, const TrialEnded& result) {
  const auto warmup = figure_in(result.measurements, "warmup_s");
  if (!warmup || reported.steps.after_first().seconds <= 0) return reported.first_step_seen;
  const double share = (*warmup - reported.steps.first().seconds) / reported.steps.after_first().seconds;
  return std::lerp(reported.first_step_seen, reported.last_step_seen, share);
}

void add_usage(TrialEnded& result, Measurements usage, int gpus) {
  // What the workload says of its own allocator is exact, where samples of the card can miss a peak.
  if (usage.contains("gpu_memory_used")) usage[kGpuMemoryMetric] = usage["gpu_memory_used"];
  if (usage.contains("gpu_power_w") && result.rate)
    usage["gpu_joules_per_sample"] = usage["gpu_power_w"] * gpus / result.rate->value;
  if (usage.contains("gpu_throttled_share") && usage["gpu_throttled_share"] > kMaterialThrottling)
    result.flags.emplace_back(trial_flag::kThrottled);
  result.measurements.merge(usage);
  std::erase_if(result.measurements, [](const auto& figure) { return !is_storable(figure.second); });
}

}  // namespace trawl::runner
