// The CPU or GPU that a trial runs on. This header and trainer.h keep LibTorch's own out of the other files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "worker/data/loader.h"
#include "worker/train/events.h"
#include "worker/train/settings.h"
#include "worker/train/step_timer.h"

namespace trawl::worker {

std::string libtorch_version();

class Device {
 public:
  // Sets LibTorch's threads and arithmetic for the whole process. Throws if the trial has a GPU that cannot
  // be used, or a precision that this device or build lacks.
  explicit Device(const Settings& settings);

  bool is_gpu() const { return is_gpu_; }
  const Provenance& provenance() const { return provenance_; }

  std::unique_ptr<Timeline> make_timeline() const;
  // For a GPU, pinned memory: from any other, a copy blocks the host.
  Allocator batch_allocator() const;
  // The most that tensors have held on the GPU; nothing on a CPU, or where LibTorch cannot say.
  std::optional<std::int64_t> peak_gpu_bytes() const;

 private:
  bool is_gpu_;
  Provenance provenance_;
};

}  // namespace trawl::worker
