// Everything that differs between LibTorch versions, from 1.13 on. No other file looks at the version.
#pragma once

#include <ATen/autocast_mode.h>
#include <c10/core/Event.h>
#include <torch/version.h>

#include <cstdint>
#include <optional>
#include <thread>

#define TRAWL_TORCH_SINCE(major, minor) \
  (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= (major)*100 + (minor))

#if TRAWL_TORCH_SINCE(2, 9)
#include <c10/core/CachingDeviceAllocator.h>
#elif defined(TRAWL_HAVE_CUDA_HEADERS)
#include <c10/cuda/CUDACachingAllocator.h>
#endif

namespace trawl::worker::compat {

// Needs CPU kernels for autocast and for loss scaling.
inline constexpr bool kHasCpuFloat16 = TRAWL_TORCH_SINCE(2, 4);

inline void set_autocast(c10::DeviceType device, bool enabled, at::ScalarType type) {
#if TRAWL_TORCH_SINCE(2, 4)
  at::autocast::set_autocast_enabled(device, enabled);
  at::autocast::set_autocast_dtype(device, type);
#else
  if (device == at::kCUDA) {
    at::autocast::set_enabled(enabled);
    at::autocast::set_autocast_gpu_dtype(type);
  } else {
    at::autocast::set_cpu_enabled(enabled);
    at::autocast::set_autocast_cpu_dtype(type);
  }
#endif
}

inline void synchronize(const c10::Event& event) {
#if TRAWL_TORCH_SINCE(2, 4)
  event.synchronize();
#else
  while (!event.query()) std::this_thread::yield();
#endif
}

inline std::optional<double> seconds_between([[maybe_unused]] const c10::Event& from,
                                             [[maybe_unused]] const c10::Event& to) {
#if TRAWL_TORCH_SINCE(2, 4)
  return from.elapsedTime(to) / 1000;
#else
  return std::nullopt;
#endif
}

// Before 2.9, the allocator's statistics can be reached only through headers that include CUDA's own.
inline std::optional<std::int64_t> peak_cuda_bytes([[maybe_unused]] c10::DeviceIndex device) {
  [[maybe_unused]] constexpr std::size_t kAllPools = 0;
#if TRAWL_TORCH_SINCE(2, 9)
  return c10::getDeviceAllocator(at::kCUDA)->getDeviceStats(device).allocated_bytes[kAllPools].peak;
#elif defined(TRAWL_HAVE_CUDA_HEADERS)
  return c10::cuda::CUDACachingAllocator::getDeviceStats(device).allocated_bytes[kAllPools].peak;
#else
  return std::nullopt;
#endif
}

}  // namespace trawl::worker::compat
