// Everything that differs between LibTorch's versions, from 1.13 on, and between its builds. No other file
// looks at the version. A function here that a build lacks is never reached: choose_optimisations refuses it
// first.
#pragma once

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <c10/core/Event.h>
#include <torch/version.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#define TRAWL_TORCH_SINCE(major, minor) \
  (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= (major)*100 + (minor))

#if TRAWL_TORCH_SINCE(2, 9)
#include <c10/core/CachingDeviceAllocator.h>
#endif
#ifdef TRAWL_HAVE_CUDA_HEADERS
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>
#endif

namespace trawl::worker::compat {

// Needs CPU kernels for autocast and for loss scaling.
inline constexpr bool kHasCpuFloat16 = TRAWL_TORCH_SINCE(2, 4);
// From then on for both optimizers, on both kinds of device.
inline constexpr bool kHasFusedOptimizers = TRAWL_TORCH_SINCE(2, 4);
inline constexpr bool kHasFusedAttention = TRAWL_TORCH_SINCE(2, 1);
// Debian builds its 1.13 without Kineto.
inline constexpr bool kHasKineto = TRAWL_TORCH_SINCE(2, 0);
#ifdef TRAWL_HAVE_CUDA_HEADERS
inline constexpr bool kHasCudaHeaders = true;
#else
inline constexpr bool kHasCudaHeaders = false;
#endif
// Gloo learnt to add it up then.
inline constexpr bool kHasGlooBfloat16 = TRAWL_TORCH_SINCE(2, 2);

[[noreturn]] inline void lacks(const std::string& what) {
  throw std::logic_error("this build of trawl-worker lacks " + what);
}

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

struct SgdRule {
  double rate;
  double momentum;
  double weight_decay;
};

struct AdamwRule {
  double rate;
  double beta1;
  double beta2;
  double epsilon;
  double weight_decay;
};

#if TRAWL_TORCH_SINCE(2, 4)
inline std::optional<double> seconds_between(const c10::Event& from, const c10::Event& to) {
  return from.elapsedTime(to) / 1000;
}

// The kernels read whichever tensor is present, even an undefined one.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

inline void fused_sgd(at::TensorList weights, at::TensorList gradients, at::TensorList momenta,
                      const SgdRule& rule, const at::Tensor& overflowed) {
  at::_fused_sgd_(weights, gradients, momenta, rule.weight_decay, rule.momentum, rule.rate, /*dampening=*/0,
                  /*nesterov=*/false, /*maximize=*/false, /*is_first_step=*/false, /*grad_scale=*/{},
                  if_defined(overflowed));
}

inline void fused_adamw(at::TensorList weights, at::TensorList gradients, at::TensorList momenta,
                        at::TensorList squares, const at::Tensor& steps, const AdamwRule& rule,
                        const at::Tensor& overflowed) {
  at::_fused_adamw_(weights, gradients, momenta, squares, /*max_exp_avg_sqs=*/{},
                    std::vector(weights.size(), steps), rule.rate, rule.beta1, rule.beta2, rule.weight_decay,
                    rule.epsilon, /*amsgrad=*/false, /*maximize=*/false, /*grad_scale=*/{},
                    if_defined(overflowed));
}
#else
inline std::optional<double> seconds_between(const c10::Event&, const c10::Event&) { return std::nullopt; }
inline void fused_sgd(const auto&...) { lacks("fused SGD"); }
inline void fused_adamw(const auto&...) { lacks("fused AdamW"); }
#endif

#if TRAWL_TORCH_SINCE(2, 1)
inline at::Tensor fused_attention(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                                  bool causal) {
  return at::scaled_dot_product_attention(queries, keys, values, /*attn_mask=*/{}, /*dropout_p=*/0, causal);
}
// Makes it an error that no fused kernel fits, where LibTorch would quietly use plain operations.
inline void require_fused_attention() { at::globalContext().setSDPUseMath(false); }
#else
inline at::Tensor fused_attention(const auto&...) { lacks("fused attention"); }
inline void require_fused_attention() { lacks("fused attention"); }
#endif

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

inline void reset_peak_cuda_bytes([[maybe_unused]] c10::DeviceIndex device) {
#if TRAWL_TORCH_SINCE(2, 9)
  c10::getDeviceAllocator(at::kCUDA)->resetPeakStats(device);
#elif defined(TRAWL_HAVE_CUDA_HEADERS)
  c10::cuda::CUDACachingAllocator::resetPeakStats(device);
#endif
}

#ifdef TRAWL_HAVE_CUDA_HEADERS
// As a cudaStream_t.
inline void* current_cuda_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

// Graphs captured one after another share their memory, so they must be replayed in that order too.
class CudaGraphRecorder {
 public:
  // Records the kernels that `work` launches on the current stream, without running them, and returns what
  // launches them all again.
  std::function<void()> capture(const std::function<void()>& work) {
    c10::cuda::device_synchronize();
    // The graphs have a pool of their own, and cannot use what eager steps left cached.
    c10::cuda::CUDACachingAllocator::emptyCache();
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    graph->capture_begin(first_ ? first_->pool() : decltype(graph->pool()){0, 0});
    try {
      work();
    } catch (...) {
      abandon(*graph);
      throw;
    }
    graph->capture_end();
    if (!first_) first_ = graph;
    return [graph] { graph->replay(); };
  }

 private:
  // Takes the stream out of capture. That fails too, as a rule, and the first failure is the one to report.
  static void abandon(at::cuda::CUDAGraph& graph) {
    try {
      graph.capture_end();
    } catch (const std::exception&) {
      return;
    }
  }

  std::shared_ptr<at::cuda::CUDAGraph> first_;
};
#else
inline void* current_cuda_stream() { lacks("CUDA's headers"); }

class CudaGraphRecorder {
 public:
  std::function<void()> capture(const std::function<void()>&) { lacks("CUDA's headers"); }
};
#endif

}  // namespace trawl::worker::compat
