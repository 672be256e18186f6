// What each GPU maker's libraries tell. One library watches the cards, and another says which of them a
// program would compute on.
#pragma once

#include "common/os/subprocess.h"
#include "worker/runner/telemetry/gpu.h"

namespace trawl::runner {

struct GpuMaker {
  const char* name;
  // Whether the library that watches its cards is here, and has started.
  bool (*is_present)();
  // A line for each device that a program would see. This keeps hold of them, so it needs its own process.
  Strings (*visible_devices)();
  // The device of one of those lines.
  std::optional<Gpu> (*find)(const std::string& line);
  // For when there are no such lines.
  std::vector<Gpu> (*guess)(const Environment& environment) = nullptr;
};

GpuMaker nvidia();
GpuMaker amd();
GpuMaker intel();

std::vector<GpuProcess> processes_by_nvml(const std::string& uuid);

}  // namespace trawl::runner
