#include "worker/train/device.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <deque>
#include <stdexcept>

#include "worker/train/cuda_driver.h"
#include "worker/train/failure.h"
#include "worker/train/torch_compat.h"

namespace trawl::worker {
namespace {

// Device 0 is the first of those that the scheduler made visible.
c10::Device first_gpu() { return {at::kCUDA, 0}; }

// Uses c10's device-neutral events, which need no CUDA headers.
class CudaTimeline : public Timeline {
 public:
  int steps_ahead() const override { return 1; }
  void mark(std::size_t slot) override {
    // BACKEND_DEFAULT is the flag that turns timing on.
    while (events_.size() <= slot) events_.emplace_back(at::kCUDA, c10::EventFlag::BACKEND_DEFAULT);
    events_[slot].record(c10::impl::VirtualGuardImpl(at::kCUDA).getStream(first_gpu()));
  }
  std::chrono::steady_clock::time_point wait_for(std::size_t slot) override {
    compat::synchronize(events_[slot]);
    return std::chrono::steady_clock::now();
  }
  std::optional<double> seconds_between(std::size_t from, std::size_t to) override {
    return compat::seconds_between(events_[from], events_[to]);
  }

 private:
  std::deque<c10::Event> events_;
};

// LibTorch's default counts the node's cores, not the trial's.
void size_thread_pool(std::optional<int> given_cpus) {
  if (!environment_value("OMP_NUM_THREADS").empty()) return;
  std::array<cpu_set_t, 8> mask{};  // One holds only 1024 CPUs.
  const int allowed =
      sched_getaffinity(0, sizeof mask, mask.data()) == 0 ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
  at::set_num_threads(std::min(allowed, given_cpus.value_or(allowed)));
}

void check_cpu_precision(const std::string& precision) {
  if (precision == "tf32") throw std::runtime_error("precision tf32 needs a GPU; on a CPU use fp32 or bf16");
  if (precision == "fp16" && !compat::kHasCpuFloat16) {
    throw std::runtime_error("precision fp16 on a CPU needs a newer LibTorch than " + libtorch_version() +
                             "; use fp32 or bf16");
  }
}

// Older cards would quietly run tf32 as fp32, and emulate bf16.
void check_gpu_precision(const std::string& precision, const GpuDescription& gpu) {
  constexpr int kAmpere = 8;
  if ((precision == "tf32" || precision == "bf16") && gpu.generation < kAmpere) {
    throw std::runtime_error("precision " + precision + " needs compute capability 8.0, which " + gpu.name +
                             " lacks; use fp32 or fp16");
  }
}

GpuDescription open_gpu(const std::string& type) {
  try {
    GpuDescription gpu = describe_first_gpu();
    if (!at::hasCUDA()) {
      throw std::runtime_error("LibTorch " + libtorch_version() +
                               " lacks CUDA or needs a newer driver; build " +
                               "trawl-worker against a PyTorch that works on " + gpu.name);
    }
    // Running a kernel shows that this build has code for the card.
    at::ones({1}, at::TensorOptions(first_gpu())).item<float>();
    return gpu;
  } catch (const std::exception& error) {
    throw std::runtime_error("the trial was given GPU '" + type +
                             "', but no CUDA device is usable: " + describe_failure(error).message);
  }
}

}  // namespace

std::string libtorch_version() {
  return std::to_string(TORCH_VERSION_MAJOR) + "." + std::to_string(TORCH_VERSION_MINOR) + "." +
         std::to_string(TORCH_VERSION_PATCH);
}

Device::Device(const Settings& settings) : is_gpu_(settings.gpu != protocol::kNoGpu) {
  size_thread_pool(settings.cpus);
  provenance_ = {{"libtorch", libtorch_version()},
                 {"device", std::string(is_gpu_ ? "cuda" : "cpu")},
                 {"threads", std::int64_t{at::get_num_threads()}}};
  if (!is_gpu_) {
    check_cpu_precision(settings.precision);
    return;
  }
  const GpuDescription gpu = open_gpu(settings.gpu);
  check_gpu_precision(settings.precision, gpu);
  // PyTorch's default lets convolutions use tf32, which would make fp32 and tf32 the same trial.
  const bool tf32 = settings.precision == "tf32";
  at::globalContext().setAllowTF32CuDNN(tf32);
  at::globalContext().setAllowTF32CuBLAS(tf32);
  provenance_.insert({{"device_name", gpu.name},
                      {"cudnn_tf32", tf32},
                      {"matmul_tf32", tf32},
                      {"cudnn_benchmark", at::globalContext().benchmarkCuDNN()}});
}

std::unique_ptr<Timeline> Device::make_timeline() const {
  return is_gpu_ ? std::make_unique<CudaTimeline>() : make_host_timeline();
}

Allocator Device::batch_allocator() const {
  if (!is_gpu_) return allocate_on_heap;
  return [](std::size_t bytes) {
    const auto block = std::make_shared<at::Tensor>(
        at::empty({static_cast<std::int64_t>(bytes)}, at::TensorOptions(at::kByte).pinned_memory(true)));
    return std::shared_ptr<void>(block, block->data_ptr());
  };
}

std::optional<std::int64_t> Device::peak_gpu_bytes() const {
  return is_gpu_ ? compat::peak_cuda_bytes(first_gpu().index()) : std::nullopt;
}

}  // namespace trawl::worker
