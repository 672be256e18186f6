// Checks the values in a workload and its parameters. Each throws std::runtime_error, with what is allowed.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/builtin/data.h"
#include "common/json.h"

namespace trawl::worker {

using Names = std::span<const std::string_view>;

inline std::string listed(Names names) {
  std::string text;
  for (const std::string_view name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

[[noreturn]] inline void refuse_value(std::string_view name, const Json& value, const std::string& allowed) {
  throw std::runtime_error(std::string(name) + " is " + (value.is_null() ? "missing" : dump(value)) +
                           "; it must be " + allowed);
}

// `what` names the object in messages.
inline void require_object(const Json& object, const std::string& what,
                           const std::vector<std::string_view>& keys) {
  if (!object.is_object())
    throw std::runtime_error(what + " must be a JSON object with keys among: " + listed(keys));
  for (const auto& item : object.items()) {
    if (std::ranges::count(keys, item.key()) == 0) {
      throw std::runtime_error("unknown key '" + item.key() + "' in " + what + "; it takes: " + listed(keys));
    }
  }
}

inline std::string one_of(Names choices, std::string_view name, const Json& value) {
  if (value.is_string() && std::ranges::count(choices, value.get<std::string>()) > 0) return value;
  refuse_value(name, value, "one of: " + listed(choices));
}

inline std::int64_t whole_number(const builtin::IntegerParameter& limits, const Json& value) {
  // 1e3 is a whole number too.
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  if (number == std::floor(number) && number >= static_cast<double>(limits.least) &&
      number <= static_cast<double>(limits.most)) {
    return static_cast<std::int64_t>(number);
  }
  refuse_value(limits.name, value,
               "a whole number from " + std::to_string(limits.least) + " to " + std::to_string(limits.most));
}

inline bool true_or_false(std::string_view name, const Json& value) {
  if (!value.is_boolean()) refuse_value(name, value, "true or false");
  return value;
}

// `dataset` is {kind, path}.
inline const builtin::DataKind& kind_of_dataset(const Json& dataset) {
  require_object(dataset, "the workload's dataset", {"kind", "path"});
  std::vector<std::string_view> kinds;
  kinds.reserve(builtin::kDataKinds.size());
  for (const builtin::DataKind& kind : builtin::kDataKinds) kinds.push_back(kind.name);
  return *builtin::find_data_kind(one_of(kinds, "dataset.kind", dataset.value("kind", Json())));
}

}  // namespace trawl::worker
