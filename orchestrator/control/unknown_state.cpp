#include "orchestrator/control/unknown_state.h"

#include <fmt/format.h>

#include <algorithm>

namespace trawl::control {
namespace {

constexpr double kPollsInUnknownState = 30;
constexpr std::string_view kNotKnown = "which trawl does not know";

}  // namespace

bool settle_unknown_state(const spec::Site& site, const scheduler::Job& job, double now,
                          scheduler::JobStatus& status) {
  // In a file, since each pass may be made by another process.
  const fs::path mark = job.folder.unknown_state_mark();
  if (!status.unknown_state) {
    const auto was_unknown = [](const auto& attempt) {
      return attempt.reason.value_or("").ends_with(kNotKnown);
    };
    if (std::ranges::any_of(job.state.observed, was_unknown)) fs::remove(mark);
    return false;
  }
  if (!fs::exists(mark)) create_once(mark, fmt::format("{:.0f}", now));
  const std::string reason = fmt::format("its state is {}, {}", *status.unknown_state, kNotKnown);
  double deadline = to_number(read_file(mark)).value_or(now) + kPollsInUnknownState * site.poll_interval;
  // A runner that is at work is the better witness, for as long as its job can last.
  if (job.state.is_working()) deadline += job.state.plan.walltime.value_or(0);
  const bool has_finished = job.state.departure && job.state.departure != Departure::kSignal;
  store::AttemptObserved& attempt = status.attempts.back();
  attempt.reason = reason;
  if (!has_finished && now < deadline) return false;
  attempt.state = has_finished ? store::JobState::kCompleted : store::JobState::kLost;
  status.live = false;
  status.detail = has_finished ? "" : reason;
  return true;
}

}  // namespace trawl::control
