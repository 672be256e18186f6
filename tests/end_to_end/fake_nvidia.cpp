// Stands in for libnvidia-ml and libcuda on a node with a P100 and then an A100 on its bus. CUDA shows only
// the A100, as its device 0. The A100 is throttled, and tells its 250 W only by its energy counter.
//
// If $FAKE_NVIDIA_PROCESSES is set, CUDA shows both, and that file has a line "CARD PID BYTES" for each
// process on one. If $FAKE_NVIDIA_BUSY is set, a card is that many percent busy, draws 360 W, and is not
// throttled, though it is at its power cap. With $FAKE_NVIDIA_OCCUPANCY it has counters, which give that many
// percent.
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace {

struct Card {
  const char* uuid;
  const char* name;
  unsigned utilization;
  std::uint64_t memory;
};

struct Process {
  unsigned pid;
  std::uint64_t memory;
  std::array<unsigned, 2> instances;
};

struct Memory2 {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};

struct GpmMetrics {
  unsigned version, count;
  const int *earlier, *later;
  unsigned id;
  int status;
  double value;
};

constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
constexpr std::array<Card, 2> kCards = {
    {{"GPU-11111111-1111-1111-1111-111111111111", "Tesla P100", 5, 16ULL << 30},
     {"GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "NVIDIA A100", 90, 80ULL << 30}}};

const char* process_list() { return std::getenv("FAKE_NVIDIA_PROCESSES"); }
const char* occupancy_percent() { return std::getenv("FAKE_NVIDIA_OCCUPANCY"); }
const char* busy_percent() { return std::getenv("FAKE_NVIDIA_BUSY"); }

int copy_text(char* to, unsigned size, const char* text) {
  return std::snprintf(to, size, "%s", text) < 0 ? 1 : 0;
}

template <typename Value>
int give(Value* place, const Value& value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return copy_text(text, size, "550.54"); }
int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 2U); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const Card** card) { return give(card, &kCards.at(index)); }
int nvmlDeviceGetHandleByUUID(const char* uuid, const Card** found) {
  for (const Card& card : kCards) {
    if (std::strcmp(card.uuid, uuid) == 0) return give(found, &card);
  }
  return kNotFound;
}
int nvmlDeviceGetUUID(const Card* card, char* text, unsigned size) {
  return copy_text(text, size, card->uuid);
}
int nvmlDeviceGetName(const Card* card, char* text, unsigned size) {
  return copy_text(text, size, card->name);
}
int nvmlDeviceGetUtilizationRates(const Card* card, std::array<unsigned, 2>* use) {
  return give(
      use,
      {busy_percent() == nullptr ? card->utilization : static_cast<unsigned>(std::atoi(busy_percent())), 1});
}
int nvmlDeviceGetMemoryInfo(const Card* card, std::array<std::uint64_t, 3>* memory) {
  return give(memory, {card->memory, card->memory / 2, card->memory / 2});
}
int nvmlDeviceGetMemoryInfo_v2(const Card* card, Memory2* memory) {
  if (memory->version != (40U | 2U << 24)) return kInvalidArgument;
  return give(memory, {memory->version, card->memory, card->memory / 4, card->memory / 2, card->memory / 4});
}
int nvmlGpmSampleAlloc(int** sample) { return give(sample, new int(0)); }
int nvmlGpmSampleFree(const int* sample) {
  delete sample;
  return 0;
}
int nvmlGpmSampleGet(const Card* /*card*/, int* sample) {
  static int taken = 0;
  return occupancy_percent() == nullptr ? kNotSupported : give(sample, ++taken);
}
int nvmlGpmMetricsGet(GpmMetrics* asked) {
  if (asked->version != 1 || asked->count != 1 || asked->id != 3 || *asked->earlier == 0 ||
      *asked->later <= *asked->earlier)
    return kInvalidArgument;
  return give(&asked->value, std::atof(occupancy_percent()));
}
int nvmlDeviceGetPowerUsage(const Card* /*card*/, unsigned* milliwatts) {
  return busy_percent() == nullptr ? kNotSupported : give(milliwatts, 360000U);
}
int nvmlDeviceGetTotalEnergyConsumption(const Card* /*card*/, std::uint64_t* millijoules) {
  const std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
  return give(millijoules, static_cast<std::uint64_t>(now.count() * (busy_percent() == nullptr ? 250 : 360)));
}
int nvmlDeviceGetCurrentClocksThrottleReasons(const Card* /*card*/, std::uint64_t* bits) {
  return give(bits, std::uint64_t{busy_percent() == nullptr ? 0x20U : 0x4U});
}
int nvmlDeviceGetComputeRunningProcesses_v2(const Card* card, unsigned* count, Process* processes) {
  if (process_list() == nullptr) return kNotSupported;
  std::ifstream list(process_list());
  unsigned found = 0;
  Process process{};
  for (std::size_t index = 0; found < *count && list >> index >> process.pid >> process.memory;) {
    if (&kCards.at(index) == card) processes[found++] = process;
  }
  return give(count, found);
}

int cuInit(unsigned /*flags*/) { return 0; }
int cuDeviceGetCount(int* count) { return give(count, process_list() == nullptr ? 1 : 2); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDeviceGetUuid(std::array<unsigned char, 16>* uuid, int device) {
  uuid->fill(process_list() != nullptr && device == 0 ? 0x11 : 0xaa);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
