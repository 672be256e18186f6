#include "worker/train/trace_file.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <stdexcept>

namespace trawl::worker {
namespace {

double in_microseconds(std::chrono::steady_clock::duration length) {
  return std::chrono::duration<double, std::micro>(length).count();
}

// What to add to the steady clock. Every anchor is late, so the least difference is the best.
std::optional<double> clock_offset_of(const nlohmann::json& events, const ClockAnchors& anchors) {
  std::optional<double> offset;
  for (const nlohmann::json& event : events) {
    const auto anchor = anchors.find(event.value("name", ""));
    if (anchor == anchors.end()) continue;
    const double difference =
        event.at("ts").get<double>() - in_microseconds(anchor->second.time_since_epoch());
    offset = std::min(difference, offset.value_or(difference));
  }
  return offset;
}

}  // namespace

void TraceFile::add_recording(const std::string& path, const ClockAnchors& anchors,
                              const std::vector<data::PhaseSpan>& spans) {
  nlohmann::json recording = nlohmann::json::parse(std::ifstream(path), nullptr, /*allow_exceptions=*/false);
  const std::optional<double> offset =
      recording.contains("traceEvents") ? clock_offset_of(recording["traceEvents"], anchors) : std::nullopt;
  if (!offset) {
    throw std::runtime_error(
        "the profiler left no usable trace in " + path +
        "; check that the folder can be written to, and that LibTorch was built with Kineto");
  }
  if (document_.empty()) {
    document_ = std::move(recording);
  } else {
    for (nlohmann::json& event : recording["traceEvents"])
      document_["traceEvents"].push_back(std::move(event));
  }
  for (const data::PhaseSpan& span : spans) add_span(span, *offset);
}

void TraceFile::add_span(const data::PhaseSpan& span, double clock_offset) {
  nlohmann::json& events = document_["traceEvents"];
  const int process = getpid();
  // With no workers, the main thread loads.
  if (span.thread != process && named_threads_.insert(span.thread).second) {
    events.push_back({{"ph", "M"},
                      {"name", "thread_name"},
                      {"pid", process},
                      {"tid", span.thread},
                      {"args", {{"name", "loader " + std::to_string(named_threads_.size())}}}});
  }
  events.push_back({{"ph", "X"},
                    {"cat", "loader"},
                    {"name", data::kPhaseNames.at(static_cast<std::size_t>(span.phase))},
                    {"pid", process},
                    {"tid", span.thread},
                    {"ts", in_microseconds(span.start.time_since_epoch()) + clock_offset},
                    // A little short, or rounding could make neighbours overlap, and viewers drop one.
                    {"dur", std::max(0.0, in_microseconds(span.end - span.start) - 0.002)},
                    {"args", {{"batch", span.batch}}}});
}

void TraceFile::write(const std::string& path) const {
  std::ofstream file(path);
  file << document_ << '\n';
  file.close();
  if (!file) throw std::runtime_error("cannot write the trace " + path + "; is the disk full?");
}

}  // namespace trawl::worker
