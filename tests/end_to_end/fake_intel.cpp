// Stands in for libze_loader on a node with a card of two tiles, of which a program sees the second. It uses
// Intel's own headers, so it checks the runner's layouts.

#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

struct Part {
  std::uint32_t tile;
  zes_engine_group_t group;
  std::uint64_t busy_percent;
  std::uint64_t time = 0;
};

std::array<Part, 3> parts = {{{0, ZES_ENGINE_GROUP_COMPUTE_ALL, 5},
                              {1, ZES_ENGINE_GROUP_COMPUTE_ALL, 70},
                              {1, ZES_ENGINE_GROUP_COPY_ALL, 1}}};
constexpr std::uint8_t kUuidByte = 0xb7;

template <typename Handle>
ze_result_t list(std::uint32_t total, std::uint32_t* count, Handle* handles) {
  *count = total;
  for (std::uint32_t i = 0; handles != nullptr && i < total; ++i)
    handles[i] = reinterpret_cast<Handle>(&parts.at(i));
  return ZE_RESULT_SUCCESS;
}

ze_result_t succeed_if(bool holds) { return holds ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT; }

template <typename Properties>
ze_result_t place(const void* handle, Properties* properties, zes_structure_type_t structure) {
  properties->onSubdevice = 1;
  properties->subdeviceId = static_cast<const Part*>(handle)->tile;
  return succeed_if(properties->stype == structure && properties->pNext == nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
ze_result_t zeInit(ze_init_flags_t flags) { return succeed_if(flags == ZE_INIT_FLAG_GPU_ONLY); }
ze_result_t zeDriverGet(std::uint32_t* count, ze_driver_handle_t* drivers) { return list(1, count, drivers); }
ze_result_t zeDeviceGet(ze_driver_handle_t /*driver*/, std::uint32_t* count, ze_device_handle_t* devices) {
  return list(1, count, devices);
}
ze_result_t zeDeviceGetProperties(ze_device_handle_t /*device*/, ze_device_properties_t* properties) {
  std::memset(properties->uuid.id, kUuidByte, ZE_MAX_DEVICE_UUID_SIZE);
  std::snprintf(properties->name, ZE_MAX_DEVICE_NAME, "Data Center GPU Max 1550");
  return succeed_if(properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
}

ze_result_t zesInit(std::uint32_t /*flags*/) { return ZE_RESULT_SUCCESS; }
ze_result_t zesDriverGet(std::uint32_t* count, zes_driver_handle_t* drivers) {
  return list(1, count, drivers);
}
// Debian 12's headers are older than this function and its zes_uuid_t, which has the same layout.
ze_result_t zesDriverGetDeviceByUuidExp(zes_driver_handle_t /*driver*/, ze_device_uuid_t uuid,
                                        zes_device_handle_t* /*device*/, ze_bool_t* is_tile,
                                        std::uint32_t* tile) {
  *is_tile = 1;
  *tile = 1;
  return succeed_if(uuid.id[0] == kUuidByte && uuid.id[ZE_MAX_DEVICE_UUID_SIZE - 1] == kUuidByte);
}

ze_result_t zesDeviceEnumEngineGroups(zes_device_handle_t /*device*/, std::uint32_t* count,
                                      zes_engine_handle_t* engines) {
  return list(3, count, engines);
}
ze_result_t zesEngineGetProperties(zes_engine_handle_t engine, zes_engine_properties_t* properties) {
  properties->type = reinterpret_cast<Part*>(engine)->group;
  return place(engine, properties, ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES);
}
ze_result_t zesEngineGetActivity(zes_engine_handle_t engine, zes_engine_stats_t* activity) {
  Part& part = *reinterpret_cast<Part*>(engine);
  activity->timestamp = part.time += 1000;
  activity->activeTime = part.time * part.busy_percent / 100;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumMemoryModules(zes_device_handle_t /*device*/, std::uint32_t* count,
                                       zes_mem_handle_t* modules) {
  return list(2, count, modules);
}
ze_result_t zesMemoryGetProperties(zes_mem_handle_t memory, zes_mem_properties_t* properties) {
  properties->numChannels = 32;
  return place(memory, properties, ZES_STRUCTURE_TYPE_MEM_PROPERTIES);
}
ze_result_t zesMemoryGetState(zes_mem_handle_t /*memory*/, zes_mem_state_t* state) {
  state->free = 48UL << 30;
  state->size = 64UL << 30;
  return succeed_if(state->stype == ZES_STRUCTURE_TYPE_MEM_STATE);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
