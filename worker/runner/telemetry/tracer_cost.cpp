#include "worker/runner/telemetry/tracer_cost.h"

#include "common/os/clock.h"

namespace trawl::runner {
namespace {

constexpr double kMaterialTracing = 0.02;
// The kernel counts in hundredths of a second.
constexpr double kLeastTracingSeen = 0.05;

}  // namespace

void TracerCost::sample(pid_t tracer) {
  if (const auto process = read_process(tracer)) samples_[steady_time()] = process->own_cpu_seconds;
}

bool TracerCost::is_material(const Window& measured, double cores) const {
  const auto first = samples_.lower_bound(measured.begin), end = samples_.upper_bound(measured.end);
  if (first == samples_.end() || first->first >= measured.end) return false;
  const auto last = std::prev(end);
  const double traced = last->second - first->second;
  return traced >= kLeastTracingSeen &&
         traced > kMaterialTracing * std::max(1.0, cores) * (last->first - first->first);
}

}  // namespace trawl::runner
