#include "common/trial/command.h"

namespace trawl {

Variant variant_for(const Strings& command, const LaunchRules& rules, const TrialConfig& config) {
  Variant merged{.command = command, .setup = rules.setup, .launcher = rules.launcher};
  for (const Variant& variant : rules.variants) {
    if (!variant.applies_to(config.params)) continue;
    if (!variant.command.empty()) merged.command = variant.command;
    if (!variant.launcher.empty()) merged.launcher = variant.launcher;
    merged.setup += variant.setup;
    for (const auto& [name, value] : variant.env) merged.env[name] = value;
  }
  for (const auto& [name, value] : config.env) merged.env[name] = value;
  merged.launcher = config.params.value(kLauncher, merged.launcher);
  return merged;
}

Json placeholder_values(const TrialConfig& config, Mode mode) {
  const Resources& resources = config.resources;
  Json values = {{"mode", mode},
                 {"gpu", config.gpu},
                 {"cpus", resources.cpus},
                 {"nodes", resources.nodes},
                 {"gpus_per_node", resources.gpus_per_node},
                 {"ranks_per_node", resources.ranks_per_node},
                 {"ranks", resources.ranks()}};
  values.update(config.params);
  return values;
}

}  // namespace trawl
