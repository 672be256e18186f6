// AMD's GPUs. The names are those of rocm_smi.h and hip_runtime_api.h.
#include <fmt/format.h>

#include <array>
#include <cstdint>

#include "common/text/text.h"
#include "worker/runner/telemetry/driver_library.h"
#include "worker/runner/telemetry/makers.h"

namespace trawl::runner {
namespace {

constexpr int kVideoMemory = 0;
constexpr int kDriverComponent = 0;

const DriverLibrary& rocm_smi() {
  static const DriverLibrary library("librocm_smi64.so");
  [[maybe_unused]] static const bool started = library.call("rsmi_init", std::uint64_t{0});
  return library;
}

unsigned count_amd_cards() { return rocm_smi().get<unsigned>("rsmi_num_monitor_devices").value_or(0); }

// "0000:c1:00.0", as HIP writes it.
std::string bus_address(unsigned card) {
  const std::uint64_t id = rocm_smi().get<std::uint64_t>("rsmi_dev_pci_id_get", card).value_or(0);
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", id >> 32, id >> 8 & 0xFF, id >> 3 & 0x1F, id & 7);
}

GpuReading read_amd_card(unsigned card) {
  GpuReading reading;
  if (const auto percent = rocm_smi().get<unsigned>("rsmi_dev_busy_percent_get", card))
    reading.utilization = *percent / 100.0;
  if (const auto used = rocm_smi().get<std::uint64_t>("rsmi_dev_memory_usage_get", card, kVideoMemory))
    reading.memory = static_cast<double>(*used);
  // A card has one or the other: the MI300 has no average.
  auto microwatts = rocm_smi().get<std::uint64_t>("rsmi_dev_power_ave_get", card, 0U);
  if (!microwatts) microwatts = rocm_smi().get<std::uint64_t>("rsmi_dev_current_socket_power_get", card);
  if (microwatts) reading.power_w = static_cast<double>(*microwatts) / 1e6;
  return reading;
}

Gpu describe_amd_card(unsigned card) {
  Gpu gpu{.uuid = bus_address(card),
          .model = rocm_smi().text<std::size_t>("rsmi_dev_name_get", card),
          .driver = rocm_smi().text("rsmi_version_str_get", kDriverComponent),
          .read = [card] { return read_amd_card(card); }};
  if (const auto total = rocm_smi().get<std::uint64_t>("rsmi_dev_memory_total_get", card, kVideoMemory))
    gpu.memory = static_cast<double>(*total);
  return gpu;
}

Strings hip_devices() {
  const DriverLibrary hip("libamdhip64.so");
  Strings addresses;
  for (int device = 0; device < hip.get<int>("hipGetDeviceCount").value_or(0); ++device) {
    std::array<char, 32> address{};
    if (hip.call("hipDeviceGetPCIBusId", address.data(), int{address.size() - 1}, device))
      addresses.push_back(lower_case(address.data()));
  }
  return addresses;
}

std::optional<Gpu> amd_card_at(const std::string& address) {
  for (unsigned card = 0; card < count_amd_cards(); ++card) {
    if (bus_address(card) == address) return describe_amd_card(card);
  }
  return std::nullopt;
}

std::vector<Gpu> only_amd_card(const Environment& /*environment*/) {
  return count_amd_cards() == 1 ? std::vector{describe_amd_card(0)} : std::vector<Gpu>{};
}

}  // namespace

GpuMaker amd() {
  return {"amd", [] { return count_amd_cards() > 0; }, hip_devices, amd_card_at, only_amd_card};
}

}  // namespace trawl::runner
