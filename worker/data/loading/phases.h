// Where the loader's threads spend their time.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

namespace trawl::worker::data {

enum class Phase { kRead, kDecode, kTransform, kCollate };
inline constexpr std::array<std::string_view, 4> kPhaseNames = {"read", "decode", "transform", "collate"};

// Indexed like kPhaseNames. Wall time summed over threads, so it can exceed the time that a batch took.
using PhaseSeconds = std::array<double, kPhaseNames.size()>;

// One phase of one sample.
struct PhaseSpan {
  Phase phase = Phase::kRead;
  // The kernel's id of the thread, as profilers show it.
  int thread = 0;
  std::uint64_t batch = 0;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

// Called by several threads at once. It must not throw.
using SpanHook = std::function<void(const PhaseSpan&)>;

// Divides one thread's time among the phases, leaving no gaps.
class PhaseClock {
 public:
  PhaseClock() = default;
  // `hook` may be empty, and must outlive the clock.
  PhaseClock(const SpanHook& hook, int thread, std::uint64_t batch) : hook_(hook ? &hook : nullptr) {
    span_.thread = thread;
    span_.batch = batch;
  }

  // Ends the phase under way and starts `phase`.
  void enter(Phase phase) {
    stop();
    span_.phase = phase;
    running_ = true;
  }

  void stop() {
    span_.end = std::chrono::steady_clock::now();
    if (running_) {
      const std::chrono::duration<double> length = span_.end - span_.start;
      seconds_[static_cast<std::size_t>(span_.phase)] += length.count();
      if (hook_ != nullptr) (*hook_)(span_);
    }
    span_.start = span_.end;
    running_ = false;
  }

  const PhaseSeconds& seconds() const { return seconds_; }

 private:
  const SpanHook* hook_ = nullptr;
  PhaseSpan span_;
  bool running_ = false;
  PhaseSeconds seconds_{};
};

}  // namespace trawl::worker::data
