// The lines of the user's program that slow it, as the reporter finds them (docs/slow-lines.md).
#pragma once

#include <fmt/format.h>
#include <map>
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

// Shares of the time.
struct GpuIdle {
  double share = 0;
  // By what it waited for.
  std::map<std::string, double> causes;

  TRAWL_JSON(GpuIdle, share, causes)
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
  for (const auto& [cause, share] : idle.causes) {
    if (share >= 0.005)
      causes += fmt::format("{} {} {:.0f}%", causes.empty() ? ":" : ",", cause, 100 * share);
  }
  return fmt::format("The GPU is idle {:.0f}% of the time{}.", 100 * idle.share, causes);
}

}  // namespace trawl
