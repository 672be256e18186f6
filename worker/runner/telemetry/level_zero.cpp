// Intel's GPUs. The names and layouts are those of ze_api.h and zes_api.h.
#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <cstdint>
#include <memory>

#include "worker/runner/telemetry/driver_library.h"
#include "worker/runner/telemetry/makers.h"

namespace trawl::runner {
namespace {

constexpr const char* kLevelZeroFile = "libze_loader.so.1";
constexpr unsigned kOnlyGpus = 1;
constexpr unsigned kAllEngines = 0;
constexpr unsigned kComputeEngines = 1;

using ZeUuid = std::array<std::uint8_t, 16>;

struct ZeDeviceProperties {
  unsigned structure = 0x3;
  void* next = nullptr;
  std::array<std::uint8_t, 80> not_used{};
  ZeUuid uuid{};
  std::array<char, 256> name{};
};

// An engine group's properties, which are also how a memory module's begin.
struct ZesPartProperties {
  unsigned structure;
  void* next = nullptr;
  unsigned type = 0;
  std::uint8_t is_on_tile = 0;
  unsigned tile = 0;
  std::array<std::uint64_t, 3> not_used{};
};
constexpr unsigned kEngineProperties = 0x5;
constexpr unsigned kMemoryProperties = 0xb;

// In microseconds.
struct ZesEngineActivity {
  std::uint64_t active = 0;
  std::uint64_t time = 0;
};

struct ZesMemoryState {
  unsigned structure = 0x1e;
  const void* next = nullptr;
  unsigned health = 0;
  std::uint64_t free = 0;
  std::uint64_t size = 0;
};

const DriverLibrary& sysman() {
  static const DriverLibrary library(kLevelZeroFile);
  [[maybe_unused]] static const bool started = library.call("zesInit", 0U);
  return library;
}

// A card, or one of its tiles, which a program may be given as a device of its own.
class IntelDevice {
 public:
  IntelDevice(void* card, std::optional<unsigned> tile) : card_(card), tile_(tile) {
    modules_ = parts("zesDeviceEnumMemoryModules", "zesMemoryGetProperties", kMemoryProperties);
    for (const unsigned group : {kComputeEngines, kAllEngines}) {
      if (engines_.empty())
        engines_ = parts("zesDeviceEnumEngineGroups", "zesEngineGetProperties", kEngineProperties, group);
    }
  }

  std::optional<ZesMemoryState> memory() const {
    ZesMemoryState all;
    for (void* module : modules_) {
      const auto state = sysman().get<ZesMemoryState>("zesMemoryGetState", module).value_or(ZesMemoryState{});
      all.free += state.free;
      all.size += state.size;
    }
    return all.size == 0 ? std::nullopt : std::optional(all);
  }

  GpuReading read() {
    GpuReading reading;
    if (const auto state = memory()) reading.memory = static_cast<double>(state->size - state->free);
    ZesEngineActivity now;
    for (void* engine : engines_) {
      const auto activity = sysman().get<ZesEngineActivity>("zesEngineGetActivity", engine);
      if (!activity) return reading;
      now = {now.active + activity->active, now.time + activity->time};
    }
    if (earlier_ && now.time > earlier_->time) {
      reading.utilization = std::min(1.0, static_cast<double>(now.active - earlier_->active) /
                                              static_cast<double>(now.time - earlier_->time));
    }
    earlier_ = now;
    return reading;
  }

 private:
  std::vector<void*> parts(const char* list, const char* describe, unsigned structure,
                           std::optional<unsigned> type = {}) const {
    std::vector<void*> found = sysman().handles(list, card_);
    std::erase_if(found, [&](void* part) {
      ZesPartProperties properties{structure};
      return !sysman().call(describe, part, &properties) ||
             properties.type != type.value_or(properties.type) ||
             (tile_ && (properties.is_on_tile == 0 || properties.tile != *tile_));
    });
    return found;
  }

  void* card_;
  std::optional<unsigned> tile_;
  std::vector<void*> engines_;
  std::vector<void*> modules_;
  std::optional<ZesEngineActivity> earlier_;
};

// Each is a UUID in hexadecimal, a space and the model.
Strings level_zero_devices() {
  const DriverLibrary core(kLevelZeroFile);
  Strings lines;
  if (!core.call("zeInit", kOnlyGpus)) return lines;
  for (void* driver : core.handles("zeDriverGet")) {
    for (void* device : core.handles("zeDeviceGet", driver)) {
      const auto properties = core.get<ZeDeviceProperties>("zeDeviceGetProperties", device);
      if (!properties) continue;
      boost::algorithm::hex_lower(properties->uuid, std::back_inserter(lines.emplace_back()));
      lines.back().append(" ").append(properties->name.data());
    }
  }
  return lines;
}

std::optional<Gpu> intel_device_of(const std::string& line) {
  ZeUuid uuid{};
  const std::size_t digits = 2 * uuid.size();
  // The driver may print lines of its own.
  if (line.find_first_not_of("0123456789abcdef") != digits) return std::nullopt;
  boost::algorithm::unhex(line.substr(0, digits), uuid.begin());
  for (void* driver : sysman().handles("zesDriverGet")) {
    void* card = nullptr;
    std::uint8_t is_tile = 0;
    unsigned tile = 0;
    if (!sysman().call("zesDriverGetDeviceByUuidExp", driver, uuid, &card, &is_tile, &tile)) continue;
    const auto device =
        std::make_shared<IntelDevice>(card, is_tile != 0 ? std::optional(tile) : std::nullopt);
    Gpu gpu{.uuid = line.substr(0, digits), .model = line.substr(digits + 1), .read = [device] {
              return device->read();
            }};
    if (const auto state = device->memory()) gpu.memory = static_cast<double>(state->size);
    return gpu;
  }
  return std::nullopt;
}

}  // namespace

GpuMaker intel() {
  return {"intel", [] { return !sysman().handles("zesDriverGet").empty(); }, level_zero_devices,
          intel_device_of};
}

}  // namespace trawl::runner
