#include "common/trial/trial.h"

namespace trawl {

Settings TrialConfig::params_and_env() const { return trawl::params_and_env(params, env); }

Settings TrialConfig::all_settings(const Json& used) const {
  Settings settings = used.is_object() ? used : Settings::object();
  settings.update(params_and_env());
  settings.update(with_prefix(resources, kResourcePrefix));
  return settings;
}

double TrialConfig::workers() const {
  const Json count = params.value(kNumWorkers, Json());
  return count.is_number() ? count.get<double>() : 0;
}

std::optional<std::string> TrialConfig::apply(const Settings& values) {
  params.update(section(values));
  for (const auto& [name, value] : section(values, kEnvPrefix).get<Environment>()) env[name] = value;
  section(values, kResourcePrefix).get_to(resources);
  return share_global_batch(params, resources.ranks());
}

std::optional<double> figure_in(const Measurements& figures, const std::string& name) {
  const auto found = figures.find(name);
  return found == figures.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> TrialResult::figure(const std::string& name) const {
  return name == kRateMetric ? value_of(rate) : figure_in(measurements, name);
}

std::optional<std::string> sweep_of(const std::string& trial) {
  const std::size_t hyphen = trial.rfind('-');
  return hyphen == std::string::npos ? std::nullopt : std::optional(trial.substr(0, hyphen));
}

}  // namespace trawl
