#include "worker/runner/telemetry/gpus.h"

#include <fmt/format.h>
#include <array>
#include <boost/regex.hpp>
#include "common/os/processes.h"
#include "worker/runner/telemetry/makers.h"

namespace trawl::runner {
namespace {

constexpr double kDriverStartTimeLimit = 60;

std::array<GpuMaker, 3> gpu_makers() { return {nvidia(), amd(), intel()}; }

std::vector<Gpu> find_gpus(const Environment& environment) {
  for (const GpuMaker& maker : gpu_makers()) {
    if (!maker.is_present()) continue;
    const CommandResult listing =
        run_command({{this_program(), kListDevicesOption, maker.name}, environment}, kDriverStartTimeLimit);
    std::vector<Gpu> gpus;
    for (const auto& line : lines_of(listing.output)) {
      if (const auto gpu = maker.find(line)) gpus.push_back(*gpu);
    }
    return gpus.empty() && maker.guess != nullptr ? maker.guess(environment) : gpus;
  }
  return {};
}

}  // namespace

std::vector<GpuProcess> processes_on(const std::vector<Gpu>& gpus) {
  std::vector<GpuProcess> processes;
  for (const Gpu& gpu : gpus) {
    const auto listed = processes_by_nvml(gpu.uuid);
    processes.insert(processes.end(), listed.begin(), listed.end());
  }
  return processes;
}

void print_visible_devices(const std::string& maker_name) {
  for (const GpuMaker& maker : gpu_makers()) {
    for (const auto& line : maker.name == maker_name ? maker.visible_devices() : Strings{})
      fmt::print("{}\n", line);
  }
}

const std::vector<Gpu>& gpus_seen_with(const Environment& environment) {
  static const boost::regex chooses_devices("(CUDA|HIP|ROCR|ZE)_.*|GPU_DEVICE_ORDINAL");
  static std::map<Environment, std::vector<Gpu>> found;
  Environment choice = environment;
  std::erase_if(choice, [](const auto& entry) { return !boost::regex_match(entry.first, chooses_devices); });
  const auto [entry, is_new] = found.try_emplace(choice);
  if (is_new) entry->second = find_gpus(environment);
  return entry->second;
}

}  // namespace trawl::runner
