#include "worker/train/profiler.h"

#include <filesystem>
#include <utility>

#include "worker/train/events.h"
#include "worker/train/kineto.h"
#include "worker/train/operator_table.h"

namespace trawl::worker {

Profiler::Profiler(const ProfileSchedule& schedule, bool on_gpu, const Placement& placement)
    : schedule_(schedule),
      on_gpu_(on_gpu),
      path_(std::filesystem::absolute(std::filesystem::path(environment_value(protocol::kTrialDirVariable)) /
                                      ("trace" + placement.suffix() + ".json"))) {}

data::SpanHook Profiler::loader_hook() {
  return [this](const data::PhaseSpan& span) {
    // Small samples come by the million, and a viewer could not open them all.
    constexpr std::size_t kMostSpans = 200'000;
    if (!recording_) return;
    const std::lock_guard lock(spans_mutex_);
    if (spans_.size() < kMostSpans) spans_.push_back(span);
  };
}

std::uint64_t Profiler::steps_per_cycle() const {
  return schedule_.wait + schedule_.warmup + schedule_.active;
}

std::uint64_t Profiler::steps() const { return steps_per_cycle() * schedule_.repeat; }

void Profiler::begin_step() {
  if (step_ >= steps()) return;
  const auto place = static_cast<int>(step_ % steps_per_cycle());
  if (place == schedule_.wait) kineto::prepare(on_gpu_);
  if (place == schedule_.wait + schedule_.warmup) {
    kineto::start(on_gpu_);
    recording_ = true;
  }
  if (!recording_) return;
  // The name by which PyTorch's tools know a step.
  const std::string name = "ProfilerStep#" + std::to_string(step_);
  anchors_[name] = std::chrono::steady_clock::now();
  step_span_ = span(name);
}

std::shared_ptr<void> Profiler::span(std::string_view name) const {
  return recording_ ? kineto::open_span(std::string(name)) : nullptr;
}

void Profiler::end_step() {
  step_span_.reset();
  if (++step_ % steps_per_cycle() != 0 || !recording_) return;
  recording_ = false;
  kineto::stop_and_save(path_, on_gpu_);
  const std::lock_guard lock(spans_mutex_);
  trace_.add_recording(path_, std::exchange(anchors_, {}), std::exchange(spans_, {}));
}

std::string Profiler::finish() const {
  constexpr std::size_t kOperatorsListed = 30;
  trace_.write(path_);
  return profile_event(path_, top_operators(trace_.events(), kOperatorsListed));
}

}  // namespace trawl::worker
