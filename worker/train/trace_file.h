// One file for Perfetto, from Kineto's recordings and the loader's spans.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "worker/data/loading/phases.h"

namespace trawl::worker {

// Kineto has a clock of its own. These spans of the trace, by name, began just after the given moments.
using ClockAnchors = std::map<std::string, std::chrono::steady_clock::time_point>;

class TraceFile {
 public:
  // `path` is a file that Kineto saved. It sees only threads that run LibTorch, which the loader's do not.
  void add_recording(const std::string& path, const ClockAnchors& anchors,
                     const std::vector<data::PhaseSpan>& spans);

  const nlohmann::json& events() const { return document_.at("traceEvents"); }
  void write(const std::string& path) const;

 private:
  void add_span(const data::PhaseSpan& span, double clock_offset);

  nlohmann::json document_ = nlohmann::json::object();
  std::set<int> named_threads_;
};

}  // namespace trawl::worker
