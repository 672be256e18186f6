#include "worker/runner/trial/events.h"

#include <fmt/format.h>

#include <array>
#include <boost/regex.hpp>
#include <climits>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/text/secrets.h"
#include "common/trial/flags.h"
#include "common/trial/slow_lines.h"

namespace trawl::runner {
namespace {

constexpr int kDeepestNesting = 32;
constexpr std::size_t kMostPhases = 32;
constexpr std::size_t kMostMetrics = 1000;
constexpr std::size_t kLongestMessage = 500;
constexpr std::size_t kMostOperators = 100;
constexpr std::size_t kMostKindsOfMessage = 64;
constexpr std::size_t kLongestName = 200;
constexpr std::size_t kMostFactBytes = 64 << 10;
constexpr double kLargestAmount = 1e15;
// A flood of them would take hours to read, and the first has failed the trial.
constexpr int kMostRejectedLines = 100;

Json parse_object(std::string_view line) {
  const auto refuse_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kDeepestNesting)
      throw BadInput(fmt::format("it is nested deeper than the limit of {}", kDeepestNesting));
    return true;
  };
  Json event = Json::parse(line, refuse_depth, false);
  if (event.is_discarded()) {
    // Python's json module writes a diverged loss as a bare NaN or Infinity.
    // Strings are matched too, and put back as they are.
    static const boost::regex bare_word(R"(("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity)");
    const std::string mended =
        boost::regex_replace(std::string(line), bare_word, "(?1$1:null)", boost::format_all);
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

Diagnosis read_diagnosis(const Json& event) {
  constexpr std::size_t kMostLines = 30;
  const auto figure = [](const Json& object, const char* name) {
    return number_field(object, name).value_or(0);
  };
  Diagnosis diagnosis;
  if (const Json lines = event.value("lines", Json()); lines.is_array()) {
    diagnosis.lines.emplace();
    for (const Json& line : lines) {
      if (!line.is_object() || diagnosis.lines->size() == kMostLines) continue;
      const auto text = [&](const char* name) { return text_field(line, name, PATH_MAX).value_or(""); };
      diagnosis.lines->push_back(
          {text("file"), static_cast<int>(std::min<double>(figure(line, "line"), INT_MAX)),
           figure(line, "share"), text("cause"), hide_secrets(text("source")), text("fix")});
    }
  }
  if (const Json idle = event.value("gpu_idle", Json()); idle.is_object()) {
    diagnosis.gpu_idle = {figure(idle, "share"),         figure(idle, "data"),
                          figure(idle, "launches"),      figure(idle, "synchronisation"),
                          figure(idle, "communication"), number_field(idle, "occupancy")};
  }
  return diagnosis;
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
  profile.update(read_diagnosis(event));
  return profile;
}

// The first of them that are objects.
std::vector<Json> objects_in(const Json& event, const char* name) {
  std::vector<Json> objects;
  for (const Json& entry : event.value(name, Json::array())) {
    if (entry.is_object() && objects.size() < kMostKindsOfMessage) objects.push_back(entry);
  }
  return objects;
}

Communication read_communication(const Json& event) {
  Communication profile{text_field(event, "source", kLongestName).value_or("workload"),
                        number_field(event, "steps"), number_field(event, "seconds"),
                        number_field(event, "exposed_s")};
  const auto figure = [](const Json& entry, const char* name) {
    return number_field(entry, name).value_or(0);
  };
  for (const Json& entry : objects_in(event, "collectives")) {
    const auto name = text_field(entry, "name", kLongestName);
    if (!name) throw BadInput("a collective needs a \"name\"");
    Collective rest{*name, std::nullopt, figure(entry, "calls"), figure(entry, "bytes"),
                    figure(entry, "seconds")};
    for (const Json& size : objects_in(entry, "sizes")) {
      const Collective& part = profile.collectives.emplace_back(
          Collective{*name, figure(size, "bytes"), figure(size, "calls"),
                     figure(size, "bytes") * figure(size, "calls"), figure(size, "seconds")});
      rest.calls -= part.calls;
      rest.bytes = std::max(0.0, rest.bytes - part.bytes);
      rest.seconds = std::max(0.0, rest.seconds - part.seconds);
    }
    if (rest.calls > 0) profile.collectives.push_back(rest);
  }
  return profile;
}

bool is_training_loss(const std::string& metric) {
  return is_one_of(lower_case(metric), std::array{"loss", "train_loss", "train/loss"});
}

}  // namespace

void Reported::set_metric(const std::string& name, std::optional<double> value) {
  if (is_training_loss(name)) has_diverged = !value;
  metrics.erase(name);
  if (value && metrics.size() < kMostMetrics) metrics[name] = *value;
}

void Reported::add_step(const Step& step) {
  last_step_seen = steady_time();
  if (steps.reported_steps() == 0) first_step_seen = last_step_seen;
  steps.add(step);
}

void Reported::fail(TrialError found) {
  if (is_measuring && !error) error = std::move(found);
}

void EventReader::take(std::string_view lines) {
  for (auto end = lines.find('\n'); end != std::string_view::npos; end = lines.find('\n')) {
    if (rejected_lines_ >= kMostRejectedLines) return;
    ++line_number_;
    take_line(lines.substr(0, end));
    lines.remove_prefix(end + 1);
  }
  if (lines.empty()) return;
  ++line_number_;
  reject_line("it is longer than the limit of 1M");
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
  if (kind == "waiting") {
    const bool has_optimizer = text_field(event, "for") == "step";
    reported.startup =
        std::max(reported.startup, has_optimizer ? Startup::kAwaitsStep : Startup::kAwaitsOptimizer);
  } else if (kind == "step" || kind == "start") {
    reported.startup = Startup::kReports;
  }
  if (kind == "step") {
    ++step_events_;
    if (!reported.is_measuring || !measures_steps_) return;
    const bool is_first = step_events_ == forgotten_steps_ + 1;
    // Either a flag, or a count that stands still while gradients are accumulated.
    const Json optimizer = event.value("optimizer_step", Json());
    const bool ends_cycle =
        optimizer.is_number() ? !is_first && optimizer != last_optimizer_step_ : optimizer != false;
    last_optimizer_step_ = optimizer;
    steps.push_back({read_step(event, phases_seen_), number_field(event, "epoch"), ends_cycle});
    if (!is_first) phases_seen_ += steps.back().span;
  } else if (kind == "metric") {
    const auto name = text_field(event, "name", kLongestName);
    if (!name) throw BadInput("a metric needs a \"name\"");
    const Json value = event.value("value", Json());
    reported.set_metric(*name, value.is_number() ? std::optional(value.get<double>()) : std::nullopt);
  } else if (kind == "restart") {
    restart();
  } else if (kind == "start") {
    take_start(event);
  } else if (kind == "profile") {
    reported.profile = read_profile(event);
  } else if (kind == "communication") {
    reported.communication = read_communication(event);
  } else if (kind == "error") {
    take_error(event);
  }
}

void EventReader::take_error(const Json& event) {
  const auto kind = text_field(event, "kind");
  TrialError error{TrialState::kFailed,
                   text_field(event, "message").value_or("the workload reported an error"),
                   kind == "peer_lost"};
  if (kind == "oom") error.state = TrialState::kOutOfMemory;
  if (kind == "unsupported") error.state = TrialState::kSkipped;
  if (kind == "no_steps") error.flag = trial_flag::kNoSteps;
  if (kind == "diverged") {
    error.flag = trial_flag::kDiverged;
    // A loss is read late, so as not to wait for the GPU. It counts after the stop too.
    reported.has_diverged = true;
  }
  reported.fail(std::move(error));
}

void EventReader::restart() {
  if (!measures_steps_) return;
  if (!reported.is_measuring && !reported.error) {
    reported.error = {TrialState::kFailed,
                      "it was stopped during the steps that come before its training; raise measure.min_time "
                      "and measure.max_time"};
  }
  ++restarts_;
  forgotten_steps_ = step_events_;
  steps.clear();
  phases_seen_ = {};
}

void EventReader::take_start(const Json& event) {
  if (const auto mode = text_field(event, "mode")) reported.mode = mode;
  if (const auto samples = number_field(event, "epoch_samples")) {
    reported.set_metric("epoch_samples", samples);
    reported.epoch_samples = samples;
  }
  if (const auto batches = number_field(event, "prefetch")) reported.prefetch = batches;
  if (const auto uuid = text_field(event, "gpu_uuid", kLongestName); uuid && !uuid->empty()) {
    // PyTorch leaves out the prefix that the driver gives.
    reported.gpu_uuid = uuid->starts_with("GPU-") || uuid->starts_with("MIG-") ? *uuid : "GPU-" + *uuid;
  }
  add_facts(event, "provenance", reported.provenance);
  add_facts(event, "params", reported.used_params);
}

void EventReader::reject_line(std::string_view reason) {
  ++rejected_lines_;
  reported.fail(
      {TrialState::kFailed, fmt::format("line {} of $TRAWL_EVENTS is wrong: {}", line_number_, reason)});
}

}  // namespace trawl::runner
