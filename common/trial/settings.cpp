#include "common/trial/settings.h"

#include <fmt/format.h>

#include "common/builtin/workload.h"
#include "common/protocol.h"
#include "common/text/units.h"

namespace trawl {

Json section(const Settings& settings, std::string_view prefix) {
  Json values = Json::object();
  for (const auto& [name, value] : settings.items()) {
    if (prefix.empty() ? is_parameter(name) : name.starts_with(prefix))
      values[name.substr(prefix.size())] = value;
  }
  return values;
}

Settings with_prefix(const Json& values, std::string_view prefix) {
  Settings settings = Settings::object();
  for (const auto& [name, value] : values.items()) {
    if (!value.is_null()) settings[std::string(prefix) + name] = value;
  }
  return settings;
}

Settings params_and_env(const Json& params, const Json& env) {
  Settings settings = with_prefix(env, kEnvPrefix);
  settings.update(params);
  return settings;
}

Resources resources_in(const Settings& settings, std::string_view gpu) {
  Resources resources = section(settings, kResourcePrefix);
  const int gpus = settings.value(kGpusPerNode, 1);
  resources.gpus_per_node = gpu == protocol::kNoGpu ? 0 : gpus;
  resources.ranks_per_node = settings.value(kRanksPerNode, gpus);
  return resources;
}

Settings stated_settings(const Resources& resources) {
  Settings settings = with_prefix(resources, kResourcePrefix);
  if (resources.copies() == 1) settings.erase(kRunsPerGpu);
  if (resources.nodes == 1) settings.erase(kNodes);
  if (resources.gpus_per_node <= 1) settings.erase(kGpusPerNode);
  if (resources.ranks_per_node == std::max(1, resources.gpus_per_node)) settings.erase(kRanksPerNode);
  return settings;
}

std::optional<std::string> share_global_batch(Json& params, int ranks) {
  if (!params.contains(kGlobalBatchSize)) return std::nullopt;
  const std::int64_t whole = params[kGlobalBatchSize];
  if (whole % ranks != 0) {
    params.erase(kBatchSize);
    return fmt::format("a global_batch_size of {} does not divide among {} ranks", whole, ranks);
  }
  params[kBatchSize] = whole / ranks;
  return std::nullopt;
}

std::string describe_setting(const std::string& name, const Json& value) {
  if (builtin::is_size(name) && value.is_number_integer() && value > 0 &&
      value.get<std::int64_t>() % 1024 == 0)
    return name + "=" + format_bytes(value);
  if (!name.starts_with(kResourcePrefix)) return name + "=" + plain_text(value);
  const std::string label = name.substr(kResourcePrefix.size()) + "=";
  if (name == kMem) return label + format_bytes(value);
  return label + (name == kTime || name == kTrialTimeout ? format_duration(value) : plain_text(value));
}

std::string describe_settings(const Settings& settings) {
  Strings parts;
  for (const auto& [name, value] : settings.items()) parts.push_back(describe_setting(name, value));
  return join(parts, " ");
}

Settings changes_from(const Settings& current, const Settings& settings) {
  const auto unset_value = [](const std::string& name) -> Json {
    if (name == kBatchScale || name == kMicroBatchScale || name == kRunsPerGpu) return 1;
    if (name == kPrecision) return "fp32";
    return is_one_of(name, kSwitches) ? Json(false) : Json();
  };
  Settings changes = Settings::object();
  for (const auto& [name, value] : settings.items()) {
    if (value != current.value(name, unset_value(name))) changes[name] = value;
  }
  return changes;
}

}  // namespace trawl
