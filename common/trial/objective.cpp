#include "common/trial/objective.h"

#include <fmt/format.h>

#include "common/protocol.h"
#include "common/text/units.h"

namespace trawl {

std::optional<double> figure_in(const Measurements& figures, const std::string& name) {
  const auto found = figures.find(name);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> Figures::of(const std::string& metric) const {
  if (metric == kRateMetric) return samples_per_s;
  if (const auto figure = figure_in(measurements, metric)) return figure;
  return metric == kGpuMemoryMetric && gpu == protocol::kNoGpu ? std::optional(0.0) : std::nullopt;
}

std::optional<std::string> Figures::disqualification(const Objective& objective) const {
  if (!of(objective.metric)) return fmt::format("it reported no metric '{}'", objective.metric);
  for (const auto& [metric, min, max] : objective.constraints) {
    const auto value = of(metric);
    if (!value) return fmt::format("it reported no metric '{}'", metric);
    if (*value < min.value_or(*value) || *value > max.value_or(*value))
      return fmt::format("its '{}' of {} was outside the objective's limits", metric, format_figure(*value));
  }
  return std::nullopt;
}

Cost cost_of(const Resources& resources, double workers) {
  const int ranks = resources.ranks();
  return {resources.cpus * ranks, resources.mem ? std::optional(*resources.mem * ranks) : std::nullopt,
          workers, resources.gpus()};
}

double workers_in(const Json& params) {
  const Json workers = params.value(kNumWorkers, Json());
  return workers.is_number() ? workers.get<double>() : 0;
}

}  // namespace trawl
