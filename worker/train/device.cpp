#include "worker/train/device.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <stdexcept>

#include "worker/base/first_line.h"
#include "worker/base/torch_compat.h"
#include "worker/train/cuda_driver.h"
#include "worker/train/host_memory.h"
#include "worker/train/nvjpeg.h"
#include "worker/train/ranks/communicator.h"
#include "worker/train/streams.h"

namespace trawl::worker {
namespace {

class CudaTimeline : public Timeline {
 public:
  explicit CudaTimeline(int steps_ahead) : steps_ahead_(steps_ahead) {}

  int steps_ahead() const override { return steps_ahead_; }
  void mark(std::size_t slot) override {
    // BACKEND_DEFAULT is the flag that turns timing on.
    while (events_.size() <= slot) events_.emplace_back(at::kCUDA, c10::EventFlag::BACKEND_DEFAULT);
    events_[slot].record(current_stream());
  }
  std::chrono::steady_clock::time_point wait_for(std::size_t slot) override {
    compat::synchronize(events_[slot]);
    return std::chrono::steady_clock::now();
  }
  std::optional<double> seconds_between(std::size_t from, std::size_t to) override {
    return compat::seconds_between(events_[from], events_[to]);
  }

 private:
  int steps_ahead_;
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

GpuDescription open_gpu(const std::string& type, int local_rank) {
  try {
    GpuDescription gpu = describe_gpu(local_rank);
    if (!at::hasCUDA()) {
      throw std::runtime_error("LibTorch " + libtorch_version() +
                               " lacks CUDA or needs a newer driver; build " +
                               "trawl-worker against a PyTorch that works on " + gpu.name);
    }
    take_gpu(gpu.index);
    // Running a kernel shows that this build has code for the card.
    at::ones({1}, at::TensorOptions(own_gpu())).item<float>();
    return gpu;
  } catch (const std::exception& error) {
    throw std::runtime_error("the trial was given GPU '" + type +
                             "', but no CUDA device is usable: " + first_line_of(error));
  }
}

bool uses_tf32(const Settings& settings) { return settings.precision == "tf32"; }

std::string dotted(std::int64_t major, std::int64_t minor, std::int64_t patch) {
  return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

void add_cuda_libraries(Provenance& provenance) {
  const auto& hooks = at::detail::getCUDAHooks();
  const std::int64_t cuda = hooks.versionCUDART();
  provenance["cuda"] = std::to_string(cuda / 1000) + "." + std::to_string(cuda % 1000 / 10);
  if (hooks.hasCuDNN()) {
    // cuDNN 9 gave the minor version a second digit, as NCCL 2.9 did.
    const std::int64_t cudnn = hooks.versionCuDNN();
    const std::int64_t major = cudnn >= 90000 ? 10000 : 1000;
    provenance["cudnn"] = dotted(cudnn / major, cudnn % major / 100, cudnn % 100);
  }
  const auto ask_nccl = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "ncclGetVersion"));
  if (int nccl = 0; ask_nccl != nullptr && ask_nccl(&nccl) == 0) {
    provenance["nccl"] = dotted(nccl / 10000, nccl % 10000 / 100, nccl % 100);
  }
}

}  // namespace

std::string libtorch_version() {
  return dotted(TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR, TORCH_VERSION_PATCH);
}

// PyTorch's own allocator would round the size up to a power of two.
std::shared_ptr<void> allocate_pinned(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t size = (bytes / page + 1) * page;
  const std::shared_ptr<void> block(std::aligned_alloc(page, size), std::free);
  if (!block) throw std::bad_alloc();
  pin_host_memory(block.get(), size);
  return {block.get(), [block](void* start) { unpin_host_memory(start); }};
}

Device::Device(const Settings& settings)
    : capabilities_{.libtorch = libtorch_version(),
                    .cpu_float16 = compat::kHasCpuFloat16,
                    .fused_optimizers = compat::kHasFusedOptimizers,
                    .fused_attention = compat::kHasFusedAttention,
                    .kineto = compat::kHasKineto,
                    .cuda_headers = compat::kHasCudaHeaders,
                    .nvjpeg = has_nvjpeg(),
                    .backends = built_backends(),
                    .gloo_bfloat16 = compat::kHasGlooBfloat16} {
  size_thread_pool(settings.cpus);
  if (!settings.has_gpu()) return;
  capabilities_.gpu = open_gpu(settings.gpu, settings.placement.local_rank);
  capabilities_.cudnn = at::detail::getCUDAHooks().hasCuDNN();
}

void Device::configure(const Settings& settings, const Optimisations& use) const {
  if (use.fused_attention && settings.asked(builtin::kFusedAttention).has_value()) {
    compat::require_fused_attention();
  }
  if (!is_gpu()) {
    if (settings.mode != Mode::kNoop) keep_freed_memory();
    return;
  }
  // PyTorch's default lets convolutions use tf32, which would make fp32 and tf32 the same trial.
  at::globalContext().setAllowTF32CuDNN(uses_tf32(settings));
  at::globalContext().setAllowTF32CuBLAS(uses_tf32(settings));
  at::globalContext().setBenchmarkCuDNN(use.cudnn_benchmark);
  // The default stream cannot be captured, and autograd remembers the stream of the steps before the capture.
  if (use.cuda_graphs) switch_to(another_stream());
}

Provenance Device::provenance(const Settings& settings) const {
  Provenance provenance = {{"libtorch", libtorch_version()},
                           {"torch", libtorch_version()},
                           {"device", std::string(is_gpu() ? "cuda" : "cpu")},
                           {"threads", std::int64_t{at::get_num_threads()}}};
  if (!is_gpu()) return provenance;
  provenance.insert({{"device_name", capabilities_.gpu->name},
                     {"cudnn_tf32", uses_tf32(settings)},
                     {"matmul_tf32", uses_tf32(settings)},
                     {"cudnn_benchmark", at::globalContext().benchmarkCuDNN()}});
  add_cuda_libraries(provenance);
  return provenance;
}

std::unique_ptr<Timeline> Device::make_timeline(bool overlapped) const {
  return is_gpu() ? std::make_unique<CudaTimeline>(overlapped ? 1 : 0) : make_host_timeline();
}

std::optional<std::int64_t> Device::peak_gpu_bytes() const {
  return is_gpu() ? compat::peak_cuda_bytes(own_gpu().index()) : std::nullopt;
}

void Device::forget_peak_gpu_bytes() const {
  if (is_gpu()) compat::reset_peak_cuda_bytes(own_gpu().index());
}

}  // namespace trawl::worker
