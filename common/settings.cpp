#include "common/settings.h"

#include "common/units.h"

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

std::string describe_setting(const std::string& name, const Json& value) {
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

}  // namespace trawl
