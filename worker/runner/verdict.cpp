#include "worker/runner/verdict.h"

#include <fmt/format.h>

#include <array>
#include <csignal>

#include "common/protocol.h"

namespace trawl::runner {
namespace {

// As Python, PyTorch, TensorFlow, JAX and C++ put it, in lower case.
constexpr std::array kOutOfMemoryPhrases = {
    "out of memory",         "memoryerror",        "std::bad_alloc",        "cannot allocate memory",
    "can't allocate memory", "resource_exhausted", "resourceexhaustederror"};
constexpr std::size_t kLongestQuote = 300;
constexpr std::int64_t kFewSteps = 10;

std::string last_words(const Strings& log) {
  return log.empty() ? "" : ": " + log.back().substr(0, kLongestQuote);
}

Fault explain_exit(const Ending& ending) {
  const Strings log = lines_of(ending.end_of_log);
  for (auto line = log.rbegin(); line != log.rend(); ++line) {
    const std::string lowered = lower_case(*line);
    if (std::ranges::any_of(kOutOfMemoryPhrases,
                            [&](const char* phrase) { return contains(lowered, phrase); })) {
      return {trial_state::kOutOfMemory, line->substr(0, kLongestQuote)};
    }
  }
  // The victim may be the program, a program under a shell, or one of its loader processes.
  const bool killed = ending.status.signal == SIGKILL || ending.status.code == 128 + SIGKILL ||
                      contains(ending.end_of_log, "Killed");
  if (killed && ending.kernel_ran_out_of_memory) {
    return {trial_state::kOutOfMemory, "the kernel killed it for lack of memory; raise resources.mem"};
  }
  return {trial_state::kFailed, "it " + ending.status.describe() + last_words(log)};
}

std::optional<Fault> find_fault(const Batch& batch, const Reported& reported, const Ending& ending) {
  if (reported.fault) return reported.fault;
  if (ending.fault) return ending.fault;
  if (!ending.stopped && !ending.status.succeeded()) return explain_exit(ending);
  if (reported.mode && *reported.mode != batch.mode) {
    return Fault{trial_state::kFailed, fmt::format("it ran in mode '{}' when $TRAWL_MODE asked for '{}'",
                                                   *reported.mode, batch.mode)};
  }
  if (reported.steps.steps() == 0) {
    return Fault{
        trial_state::kFailed,
        R"(it exited with status 0 but reported no steps; each is a whole line of $TRAWL_EVENTS, with "event": "step")"};
  }
  return std::nullopt;
}

void record_rate(TrialEnded& result, const RateEstimate& estimate, const MeasureRule& rule) {
  const double rate = estimate.rate();
  result.samples_per_s = rate;
  if (estimate.margin) {
    result.ci_low = rate * std::max(0.0, 1 - *estimate.margin);
    result.ci_high = rate * (1 + *estimate.margin);
  }
  const Span& measured = estimate.measured;
  if (measured.steps < kFewSteps) result.flags.emplace_back("few_steps");
  if (!estimate.settled) result.flags.emplace_back("unsettled");
  if (rule.within > 0 && estimate.margin > rule.within) result.flags.emplace_back("wide_interval");

  auto& figures = result.measurements;
  const auto steps = static_cast<double>(measured.steps);
  figures["measured_steps"] = steps;
  figures["measured_s"] = measured.seconds;
  figures["step_s"] = measured.seconds / steps;
  figures["warmup_steps"] = static_cast<double>(estimate.warmup.steps);
  figures["warmup_s"] = estimate.warmup.seconds;
  for (const auto& [name, seconds] : measured.phases) figures["phase." + name] = seconds / steps;
}

}  // namespace

TrialEnded judge(const Batch& batch, const Reported& reported, const Ending& ending) {
  TrialEnded result{
      .state = trial_state::kDone, .measurements = reported.metrics, .provenance = reported.provenance};
  auto fault = find_fault(batch, reported, ending);
  const auto estimate = reported.steps.estimate();
  if (!fault && !estimate) {
    fault = {trial_state::kFailed,
             "it never left warm-up: there were no samples and time after its first step"};
  }
  if (fault) {
    result.state = fault->state;
    result.cause = fault->cause;
    return result;
  }
  record_rate(result, *estimate, batch.measure);
  // Wide enough for events that are written in bursts. It catches milliseconds, and GPU launches timed as
  // steps.
  const double claimed = reported.steps.after_first().seconds;
  if (std::max(claimed, reported.wall_seconds) > 2 * std::min(claimed, reported.wall_seconds) + 2)
    result.flags.emplace_back("clock_mismatch");
  if (batch.mode != protocol::kTrainMode && !reported.mode) result.flags.emplace_back("unconfirmed");
  return result;
}

}  // namespace trawl::runner
