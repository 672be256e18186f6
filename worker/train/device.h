// The CPU or GPU that a trial runs on. Like trainer.h and batch_feeder.h, this header keeps LibTorch's own
// out of the other files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "worker/train/events.h"
#include "worker/train/optimisations.h"
#include "worker/train/settings.h"
#include "worker/train/step_timer.h"

namespace trawl::worker {

std::string libtorch_version();

// From pinned memory, a copy to the GPU does not block the host.
std::shared_ptr<void> allocate_pinned(std::size_t bytes);

class Device {
 public:
  // Sets LibTorch's threads for the whole process. Throws if the trial has a GPU that cannot be used.
  explicit Device(const Settings& settings);

  bool is_gpu() const { return capabilities_.gpu.has_value(); }
  const Capabilities& capabilities() const { return capabilities_; }

  // Sets LibTorch's arithmetic for the whole process, and this thread's stream.
  void configure(const Settings& settings, const Optimisations& use) const;
  Provenance provenance(const Settings& settings) const;

  // With `overlapped`, the host queues a GPU's next step while the last one runs.
  std::unique_ptr<Timeline> make_timeline(bool overlapped) const;
  // The most that tensors have held on the GPU; nothing on a CPU, or where LibTorch cannot say.
  std::optional<std::int64_t> peak_gpu_bytes() const;
  void forget_peak_gpu_bytes() const;

 private:
  Capabilities capabilities_;
};

}  // namespace trawl::worker
