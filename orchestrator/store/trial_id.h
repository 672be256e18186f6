// A trial's id is its sweep's, a hyphen, its cluster's letter and its number: "k3x9m2q7ab-a12".
#pragma once

#include <optional>
#include <string>

namespace trawl::store {

// "a12", which is enough to name it within its sweep.
inline std::string short_id(const std::string& trial) { return trial.substr(trial.rfind('-') + 1); }

// Nothing for an id that is short already.
inline std::optional<std::string> sweep_of(const std::string& trial) {
  const std::size_t hyphen = trial.rfind('-');
  return hyphen == std::string::npos ? std::nullopt : std::optional(trial.substr(0, hyphen));
}

}  // namespace trawl::store
