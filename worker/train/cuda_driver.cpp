#include "worker/train/cuda_driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace trawl::worker {
namespace {

constexpr int kComputeCapabilityMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR

// The driver's functions take integers and pointers, and return 0 for success.
template <typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  // Never closed: LibTorch goes on to use it.
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) throw std::runtime_error("this node has no NVIDIA driver (libcuda.so.1)");
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  if (function == nullptr) throw std::runtime_error(std::string("the NVIDIA driver lacks ") + name);
  const int status = function(arguments...);
  if (status == 0) return;
  const char* reason = nullptr;
  const auto explain = reinterpret_cast<int (*)(int, const char**)>(dlsym(driver, "cuGetErrorString"));
  if (explain != nullptr) explain(status, &reason);
  throw std::runtime_error("the NVIDIA driver says: " +
                           (reason != nullptr ? reason : "error " + std::to_string(status)));
}

std::string uuid_of(int device, const std::string& name) {
  std::array<unsigned char, 16> bytes{};
  try {
    // This one tells the slices of a card apart. It came with CUDA 11.4.
    call_driver("cuDeviceGetUuid_v2", bytes.data(), device);
  } catch (const std::runtime_error&) {
    call_driver("cuDeviceGetUuid", bytes.data(), device);
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string uuid = name.find(" MIG ") == std::string::npos ? "GPU" : "MIG";
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) uuid += '-';
    uuid += {kDigits[bytes[at] / 16], kDigits[bytes[at] % 16]};
  }
  return uuid;
}

}  // namespace

GpuDescription describe_gpu(int local_rank) {
  int visible = 0;
  int device = 0;
  std::array<char, 256> name{};
  int generation = 0;
  call_driver("cuInit", 0U);
  call_driver("cuDeviceGetCount", &visible);
  const int index = local_rank % std::max(1, visible);
  call_driver("cuDeviceGet", &device, index);
  call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  call_driver("cuDeviceGetAttribute", &generation, kComputeCapabilityMajor, device);
  return {name.data(), generation, index, uuid_of(device, name.data())};
}

void wait_for_cuda_stream(void* stream) { call_driver("cuStreamSynchronize", stream); }

void pin_host_memory(void* start, std::size_t bytes) {
  constexpr unsigned kForEveryContext = 1;  // CU_MEMHOSTREGISTER_PORTABLE
  call_driver("cuMemHostRegister_v2", start, bytes, kForEveryContext);
}

void unpin_host_memory(void* start) noexcept {
  try {
    // A copy from it may still be under way.
    call_driver("cuCtxSynchronize");
    call_driver("cuMemHostUnregister", start);
  } catch (const std::exception&) {
    // After an error on the GPU every call fails, and the process is about to end.
    return;
  }
}

}  // namespace trawl::worker
