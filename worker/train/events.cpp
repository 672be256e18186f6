#include "worker/train/events.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace trawl::worker {
namespace {

using Json = nlohmann::ordered_json;

// File names in messages need not be UTF-8.
std::string line_of(const Json& event) {
  return event.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

// Whole nanoseconds: as exact as the clock, and quick to print.
void append_seconds(double seconds, std::string& line) {
  line.append(std::to_string(std::llround(seconds * 1e9))).append("e-9");
}

}  // namespace

std::string start_event(std::string_view mode, std::optional<std::uint64_t> epoch_samples,
                        const Provenance& provenance) {
  Json event = {{"event", "start"}, {"mode", mode}};
  if (epoch_samples) event["epoch_samples"] = *epoch_samples;
  for (const auto& fact : provenance) {
    std::visit([&](const auto& value) { event["provenance"][fact.first] = value; }, fact.second);
  }
  return line_of(event);
}

// Written directly: building a JSON tree would be a visible share of a step of 20 microseconds.
std::string step_event(int samples, const StepTime& time) {
  std::string line;
  line.reserve(192);
  line.append(R"({"event":"step","samples":)").append(std::to_string(samples)).append(R"(,"seconds":)");
  append_seconds(time.seconds, line);
  line += R"(,"phases":{)";
  for (const PhaseTime& phase : time.phases) {
    line.append(line.back() == '{' ? "\"" : ",\"").append(phase.name).append("\":");
    append_seconds(phase.seconds, line);
  }
  line += "}}\n";
  return line;
}

std::string metric_event(std::string_view name, double value) {
  return line_of({{"event", "metric"}, {"name", name}, {"value", value}});
}

std::string error_event(const Failure& failure) {
  return line_of(
      {{"event", "error"}, {"kind", failure.out_of_memory ? "oom" : "failed"}, {"message", failure.message}});
}

}  // namespace trawl::worker
