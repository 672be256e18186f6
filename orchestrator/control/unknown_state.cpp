#include "orchestrator/control/unknown_state.h"

#include <fmt/format.h>

#include <algorithm>

namespace trawl::control {
namespace {

constexpr double kPollsInUnknownState = 30;
constexpr std::string_view kNotKnown = "which trawl does not know";

bool settle(const spec::Site& site, const scheduler::Job& job, double now, scheduler::JobStatus& status) {
  // In a file, since each pass may be made by another process.
  const fs::path mark = job.folder.unknown_state_mark();
  if (!fs::exists(mark)) create_once(mark, fmt::format("{:.0f}", now));
  const std::string reason = fmt::format("its state is {}, {}", status.unknown_state.value_or(""), kNotKnown);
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

}  // namespace

std::vector<scheduler::JobStatus> settle_unknown_states(const spec::Site& site, const scheduler::Job& job,
                                                        double now,
                                                        std::vector<scheduler::JobStatus>& copies) {
  const auto was_unknown = [](const auto& attempt) {
    return contains(attempt.reason.value_or(""), kNotKnown);
  };
  const auto is_unknown = [](const auto& status) { return status.unknown_state.has_value(); };
  if (std::ranges::none_of(copies, is_unknown) && std::ranges::any_of(job.state.observed, was_unknown))
    fs::remove(job.folder.unknown_state_mark());
  std::vector<scheduler::JobStatus> ended;
  for (scheduler::JobStatus& status : copies) {
    if (is_unknown(status) && settle(site, job, now, status)) ended.push_back(status);
  }
  return ended;
}

}  // namespace trawl::control
