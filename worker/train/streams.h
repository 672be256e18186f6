// CUDA streams through c10's device-neutral interface, which needs no CUDA headers.
#pragma once

#include <c10/core/Stream.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace trawl::worker {

// Device 0 is the first of those that the scheduler made visible.
inline c10::Device first_gpu() { return {c10::kCUDA, 0}; }

inline c10::Stream current_stream() { return c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(first_gpu()); }

// It runs beside the default stream, without waiting for it.
inline c10::Stream another_stream(bool urgent = false) {
  return c10::impl::VirtualGuardImpl(c10::kCUDA).getStreamFromGlobalPool(first_gpu(), urgent);
}

inline void switch_to(c10::Stream stream) { c10::impl::VirtualGuardImpl(c10::kCUDA).exchangeStream(stream); }

}  // namespace trawl::worker
