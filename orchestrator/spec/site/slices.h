// MIG slices, known by their names.
#pragma once

#include <boost/regex.hpp>
#include <optional>
#include <string>

namespace trawl::spec {

// Of a card's SMs: 2/7 for "a100_2g.10gb". Nothing for a whole card.
inline std::optional<double> share_of_card(const std::string& name) {
  constexpr double kSlicesInACard = 7;
  static const boost::regex pattern(R"(([1-7])g\.\d+gb)");
  boost::smatch found;
  if (!boost::regex_search(name, found, pattern)) return std::nullopt;
  return std::stoi(found[1]) / kSlicesInACard;
}

}  // namespace trawl::spec
