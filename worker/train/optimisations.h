// Settles which optimisations a trial uses. What it asks for and cannot have is refused by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/models/architecture.h"
#include "worker/train/cuda_driver.h"
#include "worker/train/settings.h"

namespace trawl::worker {

// Of this build on this node.
struct Capabilities {
  std::string libtorch;
  std::optional<GpuDescription> gpu;
  bool cpu_float16 = false;
  bool fused_optimizers = false;
  bool fused_attention = false;
  bool kineto = false;
  bool cudnn = false;
  bool cuda_headers = false;
  bool nvjpeg = false;
  std::vector<std::string_view> backends;
  bool gloo_bfloat16 = false;
};

struct Optimisations {
  bool channels_last = false;
  bool cudnn_benchmark = false;
  bool fused_optimizer = false;
  bool fused_attention = false;
  bool pin_memory = false;
  bool uint8_transfer = false;
  bool cuda_graphs = false;
  bool nvjpeg = false;
  // Empty if the ranks exchange nothing.
  std::string backend;
};

// Throws Unsupported, for the precision and the profiler too. What concerns a part that the mode leaves out,
// such as the model in noop mode, is off and unchecked: a sweep's parameters pass through all of its stages.
Optimisations choose_optimisations(const Settings& settings, const Architecture& model,
                                   const Capabilities& can);

}  // namespace trawl::worker
