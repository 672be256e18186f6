// Records the steps that a schedule names into one trace.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "worker/train/settings.h"
#include "worker/train/trace_file.h"

namespace trawl::worker {

class Profiler {
 public:
  Profiler(const ProfileSchedule& schedule, bool on_gpu, const Placement& placement);

  // For the loader, which must not outlive the profiler.
  data::SpanHook loader_hook();
  // How many steps the schedule takes.
  std::uint64_t steps() const;

  void begin_step();
  // Names a part of the step, for as long as the result lasts.
  std::shared_ptr<void> span(std::string_view name) const;
  void end_step();

  // After the last step: writes the trace, and returns the `profile` event.
  std::string finish() const;

 private:
  std::uint64_t steps_per_cycle() const;

  ProfileSchedule schedule_;
  bool on_gpu_;
  std::string path_;
  std::uint64_t step_ = 0;
  std::shared_ptr<void> step_span_;
  ClockAnchors anchors_;
  TraceFile trace_;

  std::atomic<bool> recording_ = false;
  std::mutex spans_mutex_;
  std::vector<data::PhaseSpan> spans_;
};

}  // namespace trawl::worker
