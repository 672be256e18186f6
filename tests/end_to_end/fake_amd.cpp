// Stands in for librocm_smi64 and libamdhip64 on a node with two cards, of which HIP shows the second.

#include <cstdint>
#include <cstdio>

namespace {

template <typename Value>
int give(Value* place, Value value) {
  *place = value;
  return 0;
}

int copy_text(char* to, std::size_t size, const char* text) {
  return std::snprintf(to, size, "%s", text) < 0 ? 1 : 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int rsmi_init(std::uint64_t /*flags*/) { return 0; }
int rsmi_num_monitor_devices(std::uint32_t* count) { return give(count, 2U); }
int rsmi_dev_pci_id_get(std::uint32_t card, std::uint64_t* id) {
  return give(id, card == 0 ? 0x0300UL : 1UL << 32 | 0xc100UL);
}
int rsmi_dev_name_get(std::uint32_t /*card*/, char* text, std::size_t size) {
  return copy_text(text, size, "Instinct MI300A");
}
int rsmi_version_str_get(int /*component*/, char* text, std::uint32_t size) {
  return copy_text(text, size, "6.8.5");
}
int rsmi_dev_busy_percent_get(std::uint32_t card, std::uint32_t* percent) {
  return give(percent, card == 0 ? 5U : 70U);
}
int rsmi_dev_memory_usage_get(std::uint32_t card, int /*type*/, std::uint64_t* bytes) {
  return give(bytes, card * (16UL << 30));
}
int rsmi_dev_memory_total_get(std::uint32_t /*card*/, int /*type*/, std::uint64_t* bytes) {
  return give(bytes, 64UL << 30);
}
int rsmi_dev_current_socket_power_get(std::uint32_t /*card*/, std::uint64_t* microwatts) {
  return give(microwatts, 300'000'000UL);
}

int hipGetDeviceCount(int* count) { return give(count, 1); }
int hipDeviceGetPCIBusId(char* text, int size, int /*device*/) {
  return copy_text(text, size, "0001:C1:00.0");
}
}
// NOLINTEND(readability-identifier-naming)
