#include "orchestrator/analysis/results/scaling.h"

#include <fmt/format.h>

#include "common/protocol.h"

namespace trawl::analysis {
namespace {

// What stays the same along a series.
Settings constant_settings(const store::Winner& result) {
  Settings settings = params_and_env(result.params, result.env);
  settings[kCpus] = result.resources.cpus;
  if (settings.contains(kGlobalBatchSize)) settings.erase(kBatchSize);
  return settings;
}

std::string label_of_series(const SweepResults& results, const Measured& first) {
  const Settings constant = constant_settings(first.result);
  Settings swept = Settings::object();
  for (const auto& name : first.stage->space.names()) {
    if (constant.contains(name)) swept[name] = constant[name];
  }
  Strings parts = {results.sweep.clusters.size() > 1 ? first.cluster->site.name : "", first.stage->name,
                   first.gpu(), describe_settings(swept)};
  std::erase(parts, "");
  return join(parts);
}

}  // namespace

bool ScalingSeries::is_faster_than_smaller(const Measured& size) const {
  return std::none_of(sizes.begin(), std::ranges::find(sizes, &size), [&](const Measured* smaller) {
    return is_within_tolerance(smaller->rate(), size.rate(), size.stage->tolerance);
  });
}

std::vector<ScalingSeries> find_scaling_series(const SweepResults& results) {
  std::map<std::tuple<const spec::Cluster*, const spec::Stage*, std::string, Settings>,
           std::vector<const Measured*>>
      groups;
  for (const Measured& one : results.measured) {
    if (one.stage->mode != protocol::kAllreduceMode)
      groups[{one.cluster, one.stage, one.gpu(), constant_settings(one.result)}].push_back(&one);
  }
  const auto size_of = [](const Measured* one) {
    return std::pair(one->result.resources.ranks(), one->result.resources.nodes);
  };
  std::vector<ScalingSeries> found;
  for (auto& [key, sizes] : groups) {
    // Where memory was swept too, the fastest stands for a size.
    std::ranges::sort(sizes, {}, [&](const Measured* one) { return std::pair(size_of(one), -one->rate()); });
    const auto is_same_size = [&](const auto* one, const auto* other) {
      return size_of(one) == size_of(other);
    };
    sizes.erase(std::unique(sizes.begin(), sizes.end(), is_same_size), sizes.end());
    if (sizes.size() > 1)
      found.push_back(
          {label_of_series(results, *sizes[0]), sizes[0]->result.params.contains(kGlobalBatchSize), sizes});
  }
  return found;
}

Json scaling_rows(const SweepResults& results, const ScalingSeries& series, double samples) {
  const Measured& smallest = *series.sizes[0];
  Json rows = Json::array();
  double soonest = HUGE_VAL;
  for (const Measured* one : series.sizes) {
    const store::Winner& result = one->result;
    const plan::Forecast forecast = results.forecaster(*one).forecast(samples);
    const double speedup = one->rate() / smallest.rate();
    Json& row = rows.emplace_back(
        Json{{"series", series.label},
             {"cluster", one->cluster->site.name},
             {"gpu", one->gpu()},
             {"stage", one->stage->name},
             {"mode", one->stage->mode},
             {"kind", series.strong ? "strong" : "weak"},
             {"nodes", result.resources.nodes},
             {"ranks", result.resources.ranks()},
             {"samples_per_s", one->rate()},
             {"ci95", result.ci_low && result.ci_high ? Json{*result.ci_low, *result.ci_high} : Json()},
             {"speedup", speedup},
             {"efficiency", speedup * smallest.result.resources.ranks() / result.resources.ranks()},
             {"wait_s", forecast.wait.count == 0 ? Json() : Json(forecast.wait.median.seconds)},
             {"total_s", forecast.total_s()},
             {"gpu_hours", forecast.gpu_hours()},
             {"trial_id", result.trial}});
    row["pays"] = series.is_faster_than_smaller(*one) && forecast.total_s() < soonest;
    if (row["pays"] == true) soonest = forecast.total_s();
  }
  return rows;
}

Json scaling(const store::Database& database, const spec::Sweep& sweep, const store::Waits& waits) {
  const SweepResults results = gather_results(database, sweep, waits);
  Json rows = Json::array();
  for (const ScalingSeries& series : find_scaling_series(results)) {
    std::vector<const Measured*> same_mode;
    for (const Measured& one : results.measured) {
      if (one.stage->mode == series.sizes[0]->stage->mode) same_mode.push_back(&one);
    }
    for (Json& row : scaling_rows(results, series, real_work(sweep.work, same_mode).samples))
      rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace trawl::analysis
