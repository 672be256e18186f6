// The GPUs of a trial, as their driver describes them. Whatever it cannot tell is left unknown.
#pragma once

#include <functional>

#include "common/json.h"
#include "common/os/subprocess.h"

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
  std::optional<double> throttled() const;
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

// Those that compute on these cards, whoever they belong to. Only NVIDIA's are asked.
std::vector<GpuProcess> processes_on(const std::vector<Gpu>& gpus);

// The runner's own option for calling this in another process.
inline constexpr const char* kListDevicesOption = "--list-devices";
void print_visible_devices(const std::string& maker_name);

// Those that a program with this environment computes on. A maker's libraries may number the cards
// differently.
const std::vector<Gpu>& gpus_seen_with(const Environment& environment);

}  // namespace trawl::runner
