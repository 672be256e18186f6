// Where the time in a Kineto trace went. It is read from the trace, whose format is steadier than the
// profiler's C++ interface.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace trawl::worker {

struct OperatorTime {
  std::string name;
  std::int64_t calls = 0;
  // Without, and with, the operators that it called.
  double self_cpu_seconds = 0;
  double cpu_seconds = 0;
  // Of the kernels and copies that it launched itself. Nothing if the trace has none at all.
  std::optional<double> self_device_seconds;
};

// Costliest first: by time on the device, then on the CPU. A kernel that no operator launched, as in a CUDA
// graph, is listed under its own name.
std::vector<OperatorTime> top_operators(const nlohmann::json& trace_events, std::size_t count);

}  // namespace trawl::worker
