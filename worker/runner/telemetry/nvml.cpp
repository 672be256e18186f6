// NVIDIA's GPUs. The names and layouts are those of nvml.h and cuda.h.
#include <fmt/format.h>

#include <array>
#include <span>

#include <algorithm>
#include <memory>
#include "common/os/clock.h"
#include "common/text/text.h"
#include "worker/runner/telemetry/driver_library.h"
#include "worker/runner/telemetry/makers.h"

namespace trawl::runner {
namespace {

using Device = void*;

struct NvmlUtilization {
  unsigned gpu;
  unsigned memory;
};

struct NvmlMemory {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;
};

// Its `used` leaves out what the driver reserves.
struct NvmlMemory2 {
  unsigned version = sizeof(NvmlMemory2) | 2U << 24;
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct NvmlGpmMetric {
  unsigned id = 0;
  int status = 0;
  double value = 0;
  std::array<char*, 3> names{};
};

struct NvmlGpmMetrics {
  unsigned version = 1;
  unsigned count = 1;
  void* earlier = nullptr;
  void* later = nullptr;
  // Its length grows with the driver.
  std::array<NvmlGpmMetric, 1024> metrics{};
};

struct NvmlProcess {
  unsigned pid;
  std::uint64_t memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

const DriverLibrary& nvml() {
  static const DriverLibrary library("libnvidia-ml.so.1");
  [[maybe_unused]] static const bool started = library.call("nvmlInit_v2");
  return library;
}

// Hopper and later cards have the counters.
class OccupancyMeter {
 public:
  explicit OccupancyMeter(Device device) : card_(device) {
    if (const auto card = nvml().get<Device>("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", device)) {
      card_ = *card;
      slice_ = nvml().get<unsigned>("nvmlDeviceGetGpuInstanceId", device);
    }
    for (auto& sample : samples_) {
      sample.reset(nvml().get<void*>("nvmlGpmSampleAlloc").value_or(nullptr), [](void* own) {
        if (own != nullptr) nvml().call("nvmlGpmSampleFree", own);
      });
    }
  }

  std::optional<double> read() {
    constexpr double kLeastInterval = 0.11;
    constexpr unsigned kSmOccupancy = 3;
    if (!samples_[0] || !samples_[1] || (sampled_at_ && steady_time() < *sampled_at_ + kLeastInterval))
      return std::nullopt;
    std::swap(samples_[0], samples_[1]);
    const bool has_sample = slice_ ? nvml().call("nvmlGpmMigSampleGet", card_, *slice_, samples_[1].get())
                                   : nvml().call("nvmlGpmSampleGet", card_, samples_[1].get());
    const bool had_sample = sampled_at_.has_value();
    sampled_at_ = has_sample ? std::optional(steady_time()) : std::nullopt;
    if (!has_sample || !had_sample) return std::nullopt;
    NvmlGpmMetrics asked{.earlier = samples_[0].get(), .later = samples_[1].get()};
    NvmlGpmMetric& metric = asked.metrics[0] = {kSmOccupancy};
    if (!nvml().call("nvmlGpmMetricsGet", &asked) || metric.status != 0) return std::nullopt;
    return metric.value / 100;
  }

 private:
  Device card_;
  std::optional<unsigned> slice_;
  std::array<std::shared_ptr<void>, 2> samples_;
  std::optional<double> sampled_at_;
};

GpuReading read_device(Device device, OccupancyMeter& occupancy) {
  GpuReading reading{.occupancy = occupancy.read()};
  if (const auto use = nvml().get<NvmlUtilization>("nvmlDeviceGetUtilizationRates", device))
    reading.utilization = use->gpu / 100.0;
  if (const auto memory = nvml().get<NvmlMemory2>("nvmlDeviceGetMemoryInfo_v2", device)) {
    reading.memory = static_cast<double>(memory->used);
  } else if (const auto before_510 = nvml().get<NvmlMemory>("nvmlDeviceGetMemoryInfo", device)) {
    reading.memory = static_cast<double>(before_510->used);
  }
  if (const auto milliwatts = nvml().get<unsigned>("nvmlDeviceGetPowerUsage", device))
    reading.power_w = *milliwatts / 1000.0;
  if (const auto millijoules = nvml().get<std::uint64_t>("nvmlDeviceGetTotalEnergyConsumption", device))
    reading.energy_j = static_cast<double>(*millijoules) / 1000;
  // The second is its name in drivers before 535.
  for (const char* name :
       {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    if (!reading.clock_limits) reading.clock_limits = nvml().get<std::uint64_t>(name, device);
  }
  return reading;
}

Gpu describe_device(Device device) {
  Gpu gpu{.uuid = nvml().text("nvmlDeviceGetUUID", device),
          .model = nvml().text("nvmlDeviceGetName", device),
          .driver = nvml().text("nvmlSystemGetDriverVersion"),
          .read = [device, occupancy = std::make_shared<OccupancyMeter>(device)] {
            return read_device(device, *occupancy);
          }};
  if (const auto memory = nvml().get<NvmlMemory>("nvmlDeviceGetMemoryInfo", device))
    gpu.memory = static_cast<double>(memory->total);
  return gpu;
}

// In the order of the PCI bus.
std::vector<Gpu> gpus_by_nvml() {
  std::vector<Gpu> gpus;
  for (unsigned index = 0; index < nvml().get<unsigned>("nvmlDeviceGetCount_v2").value_or(0); ++index) {
    if (const auto device = nvml().get<Device>("nvmlDeviceGetHandleByIndex_v2", index))
      gpus.push_back(describe_device(*device));
  }
  return gpus;
}

std::optional<Gpu> gpu_by_nvml(const std::string& uuid) {
  for (const char* kind : {"GPU-", "MIG-"}) {
    if (const auto device = nvml().get<Device>("nvmlDeviceGetHandleByUUID", (kind + uuid).c_str()))
      return describe_device(*device);
  }
  return std::nullopt;
}

// Without CUDA's word, a number can be trusted only where CUDA too counts along the bus.
std::vector<Gpu> gpus_named_in(const Environment& environment) {
  const std::vector<Gpu> all = gpus_by_nvml();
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

Strings cuda_devices() {
  Strings uuids;
  const DriverLibrary cuda("libcuda.so.1");
  const int count = cuda.call("cuInit", 0U) ? cuda.get<int>("cuDeviceGetCount").value_or(0) : 0;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    std::array<unsigned char, 16> uuid{};
    // The first gives a MIG slice its own.
    if (!cuda.call("cuDeviceGet", &device, ordinal) ||
        (!cuda.call("cuDeviceGetUuid_v2", uuid.data(), device) &&
         !cuda.call("cuDeviceGetUuid", uuid.data(), device)))
      continue;
    std::string& text = uuids.emplace_back();
    for (std::size_t i = 0; i < uuid.size(); ++i)
      text += fmt::format("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
  }
  return uuids;
}

}  // namespace

GpuMaker nvidia() {
  return {"nvidia", [] { return nvml().get<unsigned>("nvmlDeviceGetCount_v2") > 0U; }, cuda_devices,
          gpu_by_nvml, gpus_named_in};
}

std::vector<GpuProcess> processes_by_nvml(const std::string& uuid) {
  const auto device = nvml().get<Device>("nvmlDeviceGetHandleByUUID", uuid.c_str());
  std::array<NvmlProcess, 256> listed{};
  unsigned count = listed.size();
  // Not version 3, whose entries some drivers made larger.
  if (!device || !nvml().call("nvmlDeviceGetComputeRunningProcesses_v2", *device, &count, listed.data()))
    return {};
  std::vector<GpuProcess> processes;
  for (const NvmlProcess& process : std::span(listed).first(count)) {
    const bool is_known = process.memory != std::numeric_limits<std::uint64_t>::max();
    processes.push_back(
        {static_cast<pid_t>(process.pid), uuid, is_known ? static_cast<double>(process.memory) : 0});
  }
  return processes;
}

}  // namespace trawl::runner
