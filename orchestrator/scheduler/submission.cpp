#include "orchestrator/scheduler/submission.h"

#include <fmt/format.h>

namespace trawl::scheduler {
namespace {

constexpr std::size_t kLongestIdLine = 300;

}  // namespace

std::optional<Submission> find_acceptance(const CommandResult& result, const std::regex& form) {
  Strings lines = lines_of(result.errors + "\n" + result.output);
  for (auto line = lines.end(); line != lines.begin();) {
    std::smatch match;
    if ((--line)->size() > kLongestIdLine || !std::regex_match(*line, match, form)) continue;
    Submission accepted{Submission::Result::kAccepted, match.str(1), match.str(2)};
    lines.erase(line);
    accepted.message = join(lines, "; ");
    return accepted;
  }
  return std::nullopt;
}

Submission classify_refusal(std::string_view program, const CommandResult& result, const Strings& queue_full,
                            const Strings& try_later, const Strings& no_answer) {
  using Result = Submission::Result;
  if (result.succeeded())
    return {.result = Result::kUnknown, .message = fmt::format("{} printed no job id", program)};
  const std::string said = lower_case(result.errors + result.output);
  const auto mentions = [&](const Strings& phrases) {
    return std::ranges::any_of(phrases, [&](const std::string& phrase) { return contains(said, phrase); });
  };
  const Result kind = result.status.signal != 0 || mentions(no_answer) ? Result::kUnknown
                      : result.status.code == kCannotStart || mentions(queue_full) || mentions(try_later)
                          ? Result::kDeferred
                          : Result::kRejected;
  return {.result = kind, .message = result.error_message(), .queue_is_full = mentions(queue_full)};
}

}  // namespace trawl::scheduler
