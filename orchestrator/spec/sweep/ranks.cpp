#include "orchestrator/spec/sweep/ranks.h"

#include <fmt/format.h>

#include "orchestrator/spec/site/allocation.h"

namespace trawl::spec {
namespace {

bool speaks_of_ranks(const Sweep& sweep, const Cluster& cluster) {
  const LaunchRules& launch = cluster.workload.launch;
  const auto names_launcher = [](const Variant& variant) { return !variant.launcher.empty(); };
  if (!launch.launcher.empty() || !launch.mpitrace.empty() ||
      std::ranges::any_of(launch.variants, names_launcher))
    return true;
  Strings names = kShapeSettings;
  names.emplace_back(kLauncher);
  const Settings settings = starting_settings(cluster, "");
  return std::ranges::any_of(sweep.stages, [&](const Stage& stage) {
    return stage.mode == Mode::kAllreduce || std::ranges::any_of(names, [&](const std::string& name) {
             return !values_in_stage(stage, settings, name).front().is_null();
           });
  });
}

// Those that the stage's trials may come to use.
Strings launchers_in_stage(const Cluster& cluster, const Stage& stage) {
  Strings launchers;
  for (const Json& name : values_in_stage(stage, cluster.settings, kLauncher)) {
    if (!name.is_null()) launchers.push_back(name);
  }
  if (!launchers.empty()) return launchers;
  const LaunchRules& launch = cluster.workload.launch;
  launchers.push_back(launch.launcher.empty() ? cluster.site.launcher : launch.launcher);
  for (const Variant& variant : launch.variants) {
    for (const Json& value : values_in_stage(stage, cluster.settings, variant.parameter)) {
      if (plain_text(value) == variant.value) launchers.push_back(variant.launcher);
    }
  }
  return launchers;
}

}  // namespace

std::optional<RankRules> rank_rules(const Sweep& sweep, const Cluster& cluster, const std::string& gpu) {
  if (!speaks_of_ranks(sweep, cluster)) return std::nullopt;
  const Site& site = cluster.site;
  RankRules rules{site.launcher, site.traits().node_launcher, site.launcher_options};
  // The built-in worker cannot launch itself.
  if (rules.launcher == launcher::kNone && cluster.workload.is_builtin()) rules.launcher.clear();
  if (rules.launcher == launcher::kMpiexec) rules.node_launcher = rules.launcher;
  if (rules.launcher.empty() && !site.is_local()) rules.launcher = rules.node_launcher;
  if (const GpuType* type = site.find_gpu(gpu)) rules.cpu_map = type->cpu_map;
  return rules;
}

void check_ranks(const Cluster& cluster, const StageSource& source, const std::string& gpu,
                 Diagnostics& diagnostics) {
  const Stage& stage = source.stage;
  if (is_one_of(launcher::kSrun, launchers_in_stage(cluster, stage)) &&
      std::string_view(cluster.site.traits().node_launcher) != launcher::kSrun) {
    diagnostics.error(
        source.origin,
        fmt::format("stage '{}' is launched by srun, but {} has no srun; choose another 'launcher'",
                    stage.name, cluster.site.name));
  }
  if (cluster.workload.is_builtin() && cluster.workload.launch.launcher == launcher::kNone)
    diagnostics.error(
        source.origin,
        "'launcher: none' is for a program that launches its own ranks, which the built-in worker does not");
  Strings names = kShapeSettings;
  names.emplace_back(kGlobalBatchSize);
  for (Settings settings : combinations_in_stage(cluster, stage, gpu, names)) {
    const auto reason = share_global_batch(settings, resources_in(settings, gpu).ranks());
    if (!reason) continue;
    const auto origin = source.setting_origins.find(kGlobalBatchSize);
    diagnostics.error(
        origin == source.setting_origins.end() ? source.origin : origin->second,
        fmt::format("in stage '{}', {}; choose a multiple, or leave that size out with 'exclude'", stage.name,
                    *reason));
  }
}

void check_variants(const Cluster& cluster, const std::vector<StageSource>& stages, const Origin& workload,
                    Diagnostics& diagnostics) {
  const auto& variants = cluster.workload.launch.variants;
  for (const Variant& variant : variants) {
    Strings tried;
    for (const StageSource& source : stages) {
      for (const Json& value : values_in_stage(source.stage, cluster.settings, variant.parameter)) {
        if (!value.is_null()) tried.push_back(plain_text(value));
      }
    }
    if (tried.empty()) {
      diagnostics.error(
          workload, fmt::format("the variants go by '{}', which no stage sets or sweeps", variant.parameter));
    }
    // A sweep may well be narrowed to some of its variants, so only a value that has none is suspect.
    std::erase_if(tried, [&](const std::string& value) {
      return std::ranges::any_of(variants, [&](const Variant& one) {
        return one.applies_to({{variant.parameter, value}});
      });
    });
    for (const auto& value : tried) {
      diagnostics.warn(
          workload,
          fmt::format("{0}={1} has no variant, so it runs the workload as it is; to say that this is "
                      "meant, add '{1}: {{}}'",
                      variant.parameter, value));
    }
  }
}

}  // namespace trawl::spec
