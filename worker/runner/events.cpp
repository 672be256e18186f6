#include "worker/runner/events.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/clock.h"
#include "common/error.h"
#include "common/runner_records.h"

namespace trawl::runner {
namespace {

constexpr std::int64_t kLongestLine = 1 << 20;
constexpr int kDeepestNesting = 32;
constexpr std::size_t kMostPhases = 32;
constexpr std::size_t kMostMetrics = 1000;
constexpr std::size_t kLongestMessage = 500;
constexpr double kLargestAmount = 1e15;

Json parse_object(std::string_view line) {
  const auto refuse_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kDeepestNesting) throw BadInput("it is nested too deeply");
    return true;
  };
  Json event = Json::parse(line, refuse_depth, false);
  if (event.is_discarded()) {
    // Python's json module writes a diverged loss as a bare NaN or Infinity.
    std::string mended(line);
    for (const char* word : {"NaN", "-Infinity", "Infinity"}) boost::replace_all(mended, word, "null");
    event = Json::parse(mended, refuse_depth, false);
  }
  if (!event.is_object()) throw BadInput("it is not a JSON object");
  return event;
}

double amount(const Json& event, const char* name) {
  const auto field = event.find(name);
  if (field == event.end() || !field->is_number() || *field < 0 || *field > kLargestAmount) {
    throw BadInput(fmt::format("a step needs \"{}\", a number from 0 to 1e15", name));
  }
  return *field;
}

std::optional<std::string> text_field(const Json& event, const char* name) {
  const auto field = event.find(name);
  if (field == event.end() || !field->is_string()) return std::nullopt;
  return field->get<std::string>().substr(0, kLongestMessage);
}

Span read_step(const Json& event, const Span& so_far) {
  Span step{1, amount(event, "samples"), amount(event, "seconds")};
  if (const auto phases = event.find("phases"); phases != event.end() && phases->is_object()) {
    for (const auto& [name, seconds] : phases->items()) {
      if (!seconds.is_number()) continue;
      if (so_far.phases.contains(name) || std::max(so_far.phases.size(), step.phases.size()) < kMostPhases) {
        step.phases[name] = seconds;
      }
    }
  }
  return step;
}

}  // namespace

EventReader::EventReader(const fs::path& path) : file_(path, O_RDONLY | O_CREAT) {}

bool EventReader::read_more() {
  const std::string chunk = file_.read(offset_, kLongestLine);
  std::string_view rest = chunk;
  for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    ++line_number_;
    take_line(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  if (std::ssize(rest) == kLongestLine) {
    ++line_number_;
    reject_line("it is longer than the limit of 1M");
  }
  offset_ += std::ssize(chunk) - std::ssize(rest);
  return rest.size() < chunk.size();
}

void EventReader::take_line(std::string_view line) {
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return;
  try {
    take_event(parse_object(line));
  } catch (const BadInput& error) {
    reject_line(fmt::format("{}: {}", error.what(), line.substr(0, 80)));
  }
}

void EventReader::take_event(const Json& event) {
  const auto kind = text_field(event, "event");
  if (kind == "step") {
    if (!measuring_) return;
    if (reported_.steps.steps() == 0) first_step_seen_ = steady_time();
    reported_.steps.add(read_step(event, reported_.steps.after_first()));
    reported_.wall_seconds = steady_time() - first_step_seen_;
  } else if (kind == "metric") {
    const auto name = text_field(event, "name");
    if (!name) throw BadInput("a metric needs a \"name\"");
    // A value that is not a number, such as NaN, must not leave an earlier one standing.
    reported_.metrics.erase(*name);
    if (const Json value = event.value("value", Json()); value.is_number()) take_metric(*name, value);
  } else if (kind == "start") {
    reported_.mode = text_field(event, "mode");
    if (const Json size = event.value("epoch_samples", Json()); size.is_number())
      take_metric("epoch_samples", size);
    if (const Json said = event.value("provenance", Json()); said.is_object()) reported_.provenance = said;
  } else if (kind == "error") {
    fail({text_field(event, "kind") == "oom" ? trial_state::kOutOfMemory : trial_state::kFailed,
          text_field(event, "message").value_or("the workload reported an error")});
  }
}

void EventReader::take_metric(const std::string& name, double value) {
  if (reported_.metrics.size() < kMostMetrics) reported_.metrics[name] = value;
}

void EventReader::fail(Fault fault) {
  if (measuring_ && !reported_.fault) reported_.fault = std::move(fault);
}

void EventReader::reject_line(std::string_view reason) {
  fail({trial_state::kFailed, fmt::format("line {} of $TRAWL_EVENTS is wrong: {}", line_number_, reason)});
}

}  // namespace trawl::runner
