#include "worker/train/kineto.h"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <set>

#include "worker/train/streams.h"

namespace trawl::worker::kineto {
namespace {

using torch::profiler::impl::ActivityType;
using torch::profiler::impl::ProfilerConfig;
using torch::profiler::impl::ProfilerState;

std::set<ActivityType> activities(bool on_gpu) {
  if (on_gpu) return {ActivityType::CPU, ActivityType::CUDA};
  return {ActivityType::CPU};
}

}  // namespace

void prepare(bool on_gpu) {
  torch::autograd::profiler::prepareProfiler(ProfilerConfig(ProfilerState::KINETO), activities(on_gpu));
}

void start(bool on_gpu) {
  torch::autograd::profiler::enableProfiler(ProfilerConfig(ProfilerState::KINETO), activities(on_gpu));
}

void stop_and_save(const std::string& path, bool on_gpu) {
  // Kernels that are still queued would be missing.
  if (on_gpu) current_stream().synchronize();
  torch::autograd::profiler::disableProfiler()->save(path);
}

std::shared_ptr<void> open_span(const std::string& name) {
  const auto span = std::make_shared<at::RecordFunction>(at::RecordScope::USER_SCOPE);
  if (span->isActive()) span->before(name);
  return span;
}

}  // namespace trawl::worker::kineto
