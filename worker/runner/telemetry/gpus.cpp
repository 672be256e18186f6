#include "worker/runner/telemetry/gpus.h"

#include "common/os/processes.h"

namespace trawl::runner {
namespace {

constexpr double kCudaStartTimeLimit = 60;
// From nvml.h: a hardware slowdown, heat as software and as hardware see it, the power brake.
constexpr std::uint64_t kThrottlingBits = 0x8 | 0x20 | 0x40 | 0x80;

// In a process of its own, since CUDA reads the environment once and then keeps hold of the devices.
std::vector<Gpu> gpus_that_cuda_shows(const Environment& environment) {
  std::vector<Gpu> gpus;
  const CommandResult listing =
      run_command({{this_program(), kCudaDevicesOption}, environment}, kCudaStartTimeLimit);
  for (const auto& uuid : lines_of(listing.output)) {
    auto gpu = gpu_by_nvml("GPU-" + uuid);
    if (!gpu) gpu = gpu_by_nvml("MIG-" + uuid);
    if (gpu) gpus.push_back(*gpu);
  }
  return gpus;
}

// Without CUDA's word, a number can be trusted only where CUDA too counts along the bus.
std::vector<Gpu> gpus_named_in(const Environment& environment, const std::vector<Gpu>& all) {
  const auto value = [&](const char* name) { return environment.contains(name) ? environment.at(name) : ""; };
  if (!environment.contains("CUDA_VISIBLE_DEVICES")) return all.size() == 1 ? all : std::vector<Gpu>{};
  const bool follows_bus =
      value("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" ||
      std::ranges::all_of(all, [&](const Gpu& gpu) { return gpu.model == all[0].model; });
  std::vector<Gpu> gpus;
  for (const auto& name : split(value("CUDA_VISIBLE_DEVICES"), ',')) {
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (name.starts_with("GPU-") ? all[i].uuid.starts_with(name) : follows_bus && name == std::to_string(i))
        gpus.push_back(all[i]);
    }
  }
  return gpus;
}

std::vector<Gpu> find_gpus(const Environment& environment) {
  const std::vector<Gpu> all = gpus_by_nvml();
  if (all.empty()) return {};
  const std::vector<Gpu> shown = gpus_that_cuda_shows(environment);
  return shown.empty() ? gpus_named_in(environment, all) : shown;
}

}  // namespace

std::optional<double> GpuReading::throttled() const {
  if (!clock_limits) return std::nullopt;
  return (*clock_limits & kThrottlingBits) != 0 ? 1 : 0;
}

std::vector<GpuProcess> processes_on(const std::vector<Gpu>& gpus) {
  std::vector<GpuProcess> processes;
  for (const Gpu& gpu : gpus) {
    const auto listed = processes_by_nvml(gpu.uuid);
    processes.insert(processes.end(), listed.begin(), listed.end());
  }
  return processes;
}

const std::vector<Gpu>& gpus_seen_with(const Environment& environment) {
  static std::map<Environment, std::vector<Gpu>> found;
  Environment choice = environment;
  std::erase_if(choice, [](const auto& entry) { return !entry.first.starts_with("CUDA_"); });
  const auto [entry, is_new] = found.try_emplace(choice);
  if (is_new) entry->second = find_gpus(environment);
  return entry->second;
}

}  // namespace trawl::runner
