#include "worker/runner/events.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <climits>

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
constexpr std::size_t kMostOperators = 100;
constexpr std::size_t kLongestName = 200;
constexpr std::size_t kMostFactBytes = 64 << 10;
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

std::optional<std::string> text_field(const Json& event, const char* name,
                                      std::size_t most = kLongestMessage) {
  const auto field = event.find(name);
  if (field == event.end() || !field->is_string()) return std::nullopt;
  return field->get<std::string>().substr(0, most);
}

Span read_step(const Json& event, const Span& so_far) {
  Span step{1, amount(event, "samples"), amount(event, "seconds")};
  if (const auto phases = event.find("phases"); phases != event.end() && phases->is_object()) {
    for (const auto& [name, seconds] : phases->items()) {
      if (!seconds.is_number() || seconds < 0 || seconds > kLargestAmount) continue;
      if (so_far.phases.contains(name) || std::max(so_far.phases.size(), step.phases.size()) < kMostPhases) {
        step.phases[name] = seconds;
      }
    }
  }
  return step;
}

std::optional<double> number_field(const Json& event, const char* name) {
  const auto field = event.find(name);
  if (field == event.end() || !field->is_number() || *field < 0 || *field > kLargestAmount)
    return std::nullopt;
  return *field;
}

void add_facts(const Json& event, const char* name, Json& facts) {
  if (const Json said = event.value(name, Json()); said.is_object()) facts.update(said);
  if (dump(facts).size() <= kMostFactBytes) return;
  facts = Json::object();
  throw BadInput(fmt::format("its \"{}\" is larger than the limit of 64K", name));
}

Json read_profile(const Json& event) {
  Json profile = {{"operators", Json::array()}};
  write_field(profile, "file", text_field(event, "file", PATH_MAX));
  for (const Json& entry : event.value("operators", Json::array())) {
    if (!entry.is_object() || profile["operators"].size() == kMostOperators) continue;
    Json& row = profile["operators"].emplace_back();
    write_field(row, "name", text_field(entry, "name", kLongestName));
    for (const char* name : {"calls", "self_cpu_s", "cpu_s", "self_device_s"})
      write_field(row, name, number_field(entry, name));
  }
  return profile;
}

const char* state_after_error(const std::optional<std::string>& kind) {
  return kind == "oom"           ? trial_state::kOutOfMemory
         : kind == "unsupported" ? trial_state::kSkipped
                                 : trial_state::kFailed;
}

}  // namespace

void Reported::add_step(const Step& step) {
  last_step_seen = steady_time();
  if (steps.reported_steps() == 0) first_step_seen = last_step_seen;
  steps.add(step);
}

void Reported::fail(Fault found) {
  if (is_measuring && !fault) fault = std::move(found);
}

EventReader::EventReader(const fs::path& path, Reported& reported, bool measures_steps)
    : file_(path, O_RDONLY | O_CREAT), reported_(reported), measures_steps_(measures_steps) {}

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
    ++step_events_;
    if (!reported_.is_measuring || !measures_steps_) return;
    // Either a flag, or a count that stands still while gradients are accumulated.
    const Json optimizer = event.value("optimizer_step", Json());
    const bool ends_cycle =
        optimizer.is_number() ? step_events_ > 1 && optimizer != last_optimizer_step_ : optimizer != false;
    last_optimizer_step_ = optimizer;
    reported_.add_step(
        {read_step(event, reported_.steps.after_first()), number_field(event, "epoch"), ends_cycle});
  } else if (kind == "metric") {
    const auto name = text_field(event, "name", kLongestName);
    if (!name) throw BadInput("a metric needs a \"name\"");
    // A value that is not a number, such as NaN, must not leave an earlier one standing.
    reported_.metrics.erase(*name);
    if (const Json value = event.value("value", Json()); value.is_number()) take_metric(*name, value);
  } else if (kind == "start") {
    take_start(event);
  } else if (kind == "profile") {
    reported_.profile = read_profile(event);
  } else if (kind == "error") {
    reported_.fail({state_after_error(text_field(event, "kind")),
                    text_field(event, "message").value_or("the workload reported an error")});
  }
}

void EventReader::take_start(const Json& event) {
  if (const auto mode = text_field(event, "mode")) reported_.mode = mode;
  if (const auto samples = number_field(event, "epoch_samples")) {
    take_metric("epoch_samples", *samples);
    reported_.steps.set_epoch_samples(*samples);
  }
  if (const auto batches = number_field(event, "prefetch")) reported_.steps.set_prefetch(*batches);
  add_facts(event, "provenance", reported_.provenance);
  add_facts(event, "params", reported_.used_params);
}

void EventReader::take_metric(const std::string& name, double value) {
  if (reported_.metrics.size() < kMostMetrics) reported_.metrics[name] = value;
}

void EventReader::reject_line(std::string_view reason) {
  reported_.fail(
      {trial_state::kFailed, fmt::format("line {} of $TRAWL_EVENTS is wrong: {}", line_number_, reason)});
}

}  // namespace trawl::runner
