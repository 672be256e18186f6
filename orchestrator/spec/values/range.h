#pragma once

#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

inline constexpr std::int64_t kMostRangeValues = 100'000;
// 0.1 + 0.2 must reach 0.3.
inline constexpr double kRangeRounding = 1e-9;

// One of a range's values, as it would be typed.
std::string spell_point(double point, bool whole);
// A range of a few evenly spaced values, to suggest in place of a continuous one.
std::string spell_spaced_range(const std::string& from, const std::string& to, bool whole, bool log);

// The values of {from, to} with `step`, `times`, or `count` and `log`, as if they had been typed in a list.
std::vector<Node> expand_range(const Node& range, const std::string& setting, bool builtin,
                               Diagnostics& diagnostics);

}  // namespace trawl::spec
