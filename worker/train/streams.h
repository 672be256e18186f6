// CUDA streams through c10's device-neutral interface, which needs no CUDA headers.
#pragma once

#include <c10/core/Stream.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace trawl::worker {

// Makes one of the visible cards this thread's. Autograd's threads follow the tensors.
inline void take_gpu(int index) {
  c10::impl::VirtualGuardImpl(c10::kCUDA).setDevice({c10::kCUDA, static_cast<c10::DeviceIndex>(index)});
}

inline c10::Device own_gpu() { return c10::impl::VirtualGuardImpl(c10::kCUDA).getDevice(); }

inline c10::Device device_of(bool on_gpu) { return on_gpu ? own_gpu() : c10::Device(c10::kCPU); }

inline c10::Stream current_stream() { return c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(own_gpu()); }

// It runs beside the default stream, without waiting for it.
inline c10::Stream another_stream(bool urgent = false) {
  return c10::impl::VirtualGuardImpl(c10::kCUDA).getStreamFromGlobalPool(own_gpu(), urgent);
}

inline void switch_to(c10::Stream stream) { c10::impl::VirtualGuardImpl(c10::kCUDA).exchangeStream(stream); }

}  // namespace trawl::worker
