#include "common/trial/objective.h"

#include <fmt/format.h>

#include "common/text/units.h"

namespace trawl {

std::optional<double> Objective::figure_of(const std::string& name, const TrialConfig& config,
                                           const TrialResult& result) {
  if (const auto figure = result.figure(name)) return figure;
  return name == kGpuMemoryMetric && !config.has_gpu() ? std::optional(0.0) : std::nullopt;
}

std::optional<std::string> Objective::disqualification(const TrialConfig& config,
                                                       const TrialResult& result) const {
  if (!figure_of(metric, config, result)) return fmt::format("it reported no metric '{}'", metric);
  for (const auto& [name, min, max] : constraints) {
    const auto value = figure_of(name, config, result);
    if (!value) return fmt::format("it reported no metric '{}'", name);
    if (*value < min.value_or(*value) || *value > max.value_or(*value))
      return fmt::format("its '{}' of {} was outside the objective's limits", name, format_figure(*value));
  }
  return std::nullopt;
}

}  // namespace trawl
