#include "worker/train/events.h"

#include <cmath>

#include "common/json.h"

namespace trawl::worker {
namespace {

using EventJson = nlohmann::ordered_json;

std::string line_of(const EventJson& event) { return dump(event) + '\n'; }

// Whole nanoseconds: as exact as the clock, and quick to print.
void append_seconds(double seconds, std::string& line) {
  line.append(std::to_string(std::llround(seconds * 1e9))).append("e-9");
}

void append_phase(std::string_view name, double seconds, std::string& line) {
  line.append(line.back() == '{' ? "\"" : ",\"").append(name).append("\":");
  append_seconds(seconds, line);
}

}  // namespace

std::string start_event(const StartFacts& facts) {
  EventJson event = {{"event", "start"}, {"mode", facts.mode}};
  if (facts.epoch_samples) event["epoch_samples"] = *facts.epoch_samples;
  if (facts.prefetch) event["prefetch"] = *facts.prefetch;
  if (facts.gpu_uuid) event["gpu_uuid"] = *facts.gpu_uuid;
  for (const auto& fact : facts.provenance) {
    std::visit([&](const auto& value) { event["provenance"][fact.first] = value; }, fact.second);
  }
  return line_of(event);
}

// Written directly: building a JSON tree would be a visible share of a step of 20 microseconds.
std::string step_event(const StepFacts& facts, const StepTime& time) {
  std::string line;
  line.reserve(320);
  line.append(R"({"event":"step","samples":)").append(std::to_string(facts.samples)).append(R"(,"seconds":)");
  append_seconds(time.seconds, line);
  if (facts.epoch) line.append(R"(,"epoch":)").append(std::to_string(*facts.epoch));
  if (facts.optimizer_step)
    line.append(R"(,"optimizer_step":)").append(*facts.optimizer_step ? "true" : "false");
  line += R"(,"phases":{)";
  for (std::size_t phase = 0; facts.loading && phase < data::kPhaseNames.size(); ++phase) {
    append_phase(data::kPhaseNames[phase], (*facts.loading)[phase], line);
  }
  for (const PhaseTime& phase : time.phases) append_phase(phase.name, phase.seconds, line);
  line += "}}\n";
  return line;
}

std::string metric_event(std::string_view name, double value) {
  return line_of({{"event", "metric"}, {"name", name}, {"value", value}});
}

std::string communication_event(const Traffic& traffic) {
  EventJson sizes = EventJson::array();
  Traffic::Calls all;
  std::int64_t bytes = 0;
  for (const auto& [size, calls] : traffic.by_bytes) {
    sizes.push_back({{"bytes", size}, {"calls", calls.count}, {"seconds", calls.seconds}});
    all.count += calls.count;
    all.seconds += calls.seconds;
    bytes += size * calls.count;
  }
  const EventJson allreduce = {{"name", "allreduce"},
                               {"calls", all.count},
                               {"bytes", bytes},
                               {"seconds", all.seconds},
                               {"sizes", sizes}};
  return line_of({{"event", "communication"},
                  {"source", "worker"},
                  {"steps", traffic.steps},
                  {"seconds", all.seconds},
                  {"exposed_s", traffic.exposed_seconds},
                  {"collectives", EventJson::array({allreduce})}});
}

std::string profile_event(const std::string& file, const std::vector<OperatorTime>& operators) {
  EventJson rows = EventJson::array();
  for (const OperatorTime& row : operators) {
    rows.push_back(
        {{"name", row.name},
         {"calls", row.calls},
         {"self_cpu_s", row.self_cpu_seconds},
         {"cpu_s", row.cpu_seconds},
         {"self_device_s", row.self_device_seconds ? EventJson(*row.self_device_seconds) : EventJson()}});
  }
  return line_of({{"event", "profile"}, {"file", file}, {"operators", rows}});
}

std::string error_event(const FailureReport& failure) {
  return line_of({{"event", "error"}, {"kind", failure.kind}, {"message", failure.message}});
}

}  // namespace trawl::worker
