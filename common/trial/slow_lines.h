// The lines of the user's program that slow it, as the reporter finds them (docs/reference/slow-lines.md).
#pragma once

#include <fmt/format.h>
#include <optional>
#include <string>
#include <vector>

#include "common/json.h"

namespace trawl {

struct SlowLine {
  std::string file;
  int line = 0;
  // Of the step.
  double share = 0;
  std::string cause;
  std::string source;
  std::string fix;

  TRAWL_JSON(SlowLine, file, line, share, cause, source, fix)
};

// Shares of the time: the whole, and its parts by what the GPU waited for.
struct GpuIdle {
  double share = 0;
  double data = 0;
  double launches = 0;
  double synchronisation = 0;
  double communication = 0;
  // Of the SMs, as the profiler estimates it for each kernel, with idle time counted.
  std::optional<double> occupancy;

  TRAWL_JSON(GpuIdle, share, data, launches, synchronisation, communication, occupancy)
};

// These are fields of a trial's profile.
struct Diagnosis {
  // The costliest first. Nothing if they were not looked for.
  std::optional<std::vector<SlowLine>> lines;
  std::optional<GpuIdle> gpu_idle;

  TRAWL_JSON(Diagnosis, lines, gpu_idle)
};

inline std::string describe_gpu_idle(const GpuIdle& idle) {
  std::string causes;
  for (const auto& [cause, share] : {std::pair("data", idle.data),
                                     {"launching kernels", idle.launches},
                                     {"synchronisation", idle.synchronisation},
                                     {"communication", idle.communication}}) {
    if (share >= 0.005)
      causes += fmt::format("{} {} {:.0f}%", causes.empty() ? ":" : ",", cause, 100 * share);
  }
  return fmt::format("The GPU is idle {:.0f}% of the time{}.", 100 * idle.share, causes);
}

}  // namespace trawl
