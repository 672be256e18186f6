// A GPU, as its driver describes it. Whatever that cannot tell is left unknown.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace trawl::runner {

struct GpuReading {
  // The share of the time in which a kernel ran.
  std::optional<double> utilization;
  // The share of the SMs' warps that were active, since the reading before.
  std::optional<double> occupancy;
  std::optional<double> memory;
  std::optional<double> power_w;
  // Since the driver was loaded.
  std::optional<double> energy_j;
  // NVML's bits for why the clocks are held down.
  std::optional<std::uint64_t> clock_limits;

  // By heat or a fault, and not by idleness or the power cap, which any card at full load meets.
  std::optional<double> throttled() const {
    // From nvml.h: a hardware slowdown, heat as software and as hardware see it, the power brake.
    constexpr std::uint64_t kThrottlingBits = 0x8 | 0x20 | 0x40 | 0x80;
    if (!clock_limits) return std::nullopt;
    return (*clock_limits & kThrottlingBits) != 0 ? 1 : 0;
  }
};

struct Gpu {
  std::string uuid;
  std::string model;
  std::optional<double> memory;
  std::string driver;
  std::function<GpuReading()> read;
};

struct GpuProcess {
  pid_t pid = 0;
  std::string uuid;
  double memory = 0;
};

}  // namespace trawl::runner
