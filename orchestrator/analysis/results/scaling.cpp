#include "orchestrator/analysis/results/scaling.h"

#include <fmt/format.h>

namespace trawl::analysis {
namespace {

// What stays the same along a series.
Settings constant_settings(const TrialConfig& result) {
  Settings settings = result.params_and_env();
  settings[kCpus] = result.resources.cpus;
  if (settings.contains(kGlobalBatchSize)) settings.erase(kBatchSize);
  return settings;
}

std::string label_of_series(const SweepResults& results, const Measured& first) {
  const Settings constant = constant_settings(first);
  Settings swept = Settings::object();
  for (const auto& name : first.of_stage->space.names()) {
    if (constant.contains(name)) swept[name] = constant[name];
  }
  Strings parts = {results.sweep.clusters.size() > 1 ? first.cluster : "", first.of_stage->name, first.gpu,
                   describe_settings(swept)};
  std::erase(parts, "");
  return join(parts);
}

}  // namespace

bool ScalingSeries::is_faster_than_smaller(const Measured& size) const {
  return std::none_of(sizes.begin(), std::ranges::find(sizes, &size), [&](const Measured* smaller) {
    return is_within_tolerance(smaller->samples_per_s(), size.samples_per_s(), size.of_stage->tolerance);
  });
}

std::vector<ScalingSeries> find_scaling_series(const SweepResults& results) {
  std::map<std::tuple<const spec::Cluster*, const spec::Stage*, std::string, Settings>,
           std::vector<const Measured*>>
      groups;
  for (const Measured& one : results.measured) {
    if (one.mode != Mode::kAllreduce && !one.of_stage->confirms)
      groups[{one.of_cluster, one.of_stage, one.gpu, constant_settings(one)}].push_back(&one);
  }
  const auto size_of = [](const Measured* one) {
    return std::pair(one->resources.ranks(), one->resources.nodes);
  };
  std::vector<ScalingSeries> found;
  for (auto& [key, sizes] : groups) {
    // Where memory was swept too, the fastest stands for a size.
    std::ranges::sort(sizes, {},
                      [&](const Measured* one) { return std::pair(size_of(one), -one->samples_per_s()); });
    const auto is_same_size = [&](const auto* one, const auto* other) {
      return size_of(one) == size_of(other);
    };
    sizes.erase(std::unique(sizes.begin(), sizes.end(), is_same_size), sizes.end());
    if (sizes.size() > 1)
      found.push_back(
          {label_of_series(results, *sizes[0]), sizes[0]->params.contains(kGlobalBatchSize), sizes});
  }
  return found;
}

std::vector<ScalingRow> scaling_rows(const SweepResults& results, const ScalingSeries& series,
                                     double samples) {
  const Measured& smallest = *series.sizes[0];
  std::vector<ScalingRow> rows;
  double soonest = HUGE_VAL;
  for (const Measured* one : series.sizes) {
    const plan::Forecast forecast = results.forecaster(*one).forecast(samples);
    const double speedup = one->samples_per_s() / smallest.samples_per_s();
    const bool pays = series.is_faster_than_smaller(*one) && forecast.total_s() < soonest;
    rows.push_back({series.label, one->cluster, one->gpu, one->stage, one->mode,
                    series.strong ? "strong" : "weak", one->resources.nodes, one->resources.ranks(),
                    one->samples_per_s(), interval_of(one->rate), speedup,
                    speedup * smallest.resources.ranks() / one->resources.ranks(),
                    forecast.wait.count == 0 ? std::nullopt : std::optional(forecast.wait.median.seconds),
                    forecast.total_s(), forecast.gpu_hours(), one->id, pays});
    if (pays) soonest = forecast.total_s();
  }
  return rows;
}

std::vector<ScalingRow> scaling(const store::Database& database, const spec::Sweep& sweep,
                                const store::Waits& waits) {
  const SweepResults results = gather_results(database, sweep, waits);
  std::vector<ScalingRow> rows;
  for (const ScalingSeries& series : find_scaling_series(results)) {
    std::vector<const Measured*> same_mode;
    for (const Measured& one : results.measured) {
      if (one.mode == series.sizes[0]->mode) same_mode.push_back(&one);
    }
    for (ScalingRow& row : scaling_rows(results, series, real_work(results, same_mode).samples))
      rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace trawl::analysis
