// The GPUs of a trial, whoever made them.
#pragma once

#include "common/json.h"
#include "common/os/subprocess.h"
#include "worker/runner/telemetry/gpu.h"

namespace trawl::runner {

// Those that compute on these cards, whoever they belong to. Only NVIDIA's are asked.
std::vector<GpuProcess> processes_on(const std::vector<Gpu>& gpus);

// The runner's own option for calling this in another process.
inline constexpr const char* kListDevicesOption = "--list-devices";
void print_visible_devices(const std::string& maker_name);

// Those that a program with this environment computes on. A maker's libraries may number the cards
// differently.
const std::vector<Gpu>& gpus_seen_with(const Environment& environment);

}  // namespace trawl::runner
