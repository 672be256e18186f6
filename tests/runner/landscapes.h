// Spaces of 400 or more configurations, of the shapes that mislead a search.
#pragma once

#include "tests/runner/simulated_search.h"

namespace trawl::runner {

// `speed` gets each axis as a share from 0 to 1, and gives a share of ten steps a second, or 0 for lack of
// memory. An axis whose name ends in "kind" is of words.
inline Landscape landscape_of(const std::string& name, const std::vector<std::pair<std::string, int>>& axes,
                              const std::function<double(const std::vector<double>&)>& speed) {
  Landscape landscape{name};
  for (const auto& [axis_name, size] : axes) {
    Axis& axis = landscape.space.axes.emplace_back(Axis{{axis_name}});
    for (int i = 1; i <= size; ++i)
      axis.rows.push_back(
          Json::array({axis_name.ends_with("kind") ? Json("k" + std::to_string(i)) : Json(i)}));
  }
  Point point(axes.size());
  do {
    std::vector<double> shares;
    for (std::size_t i = 0; i < point.size(); ++i)
      shares.push_back(static_cast<double>(point[i]) / (axes[i].second - 1));
    landscape.rates[point] = speed(shares) > 0 ? std::optional(10 * speed(shares)) : std::nullopt;
  } while (landscape.space.advance(point));
  return landscape;
}

inline double hill(double x, double top, double width) {
  return std::exp(-std::pow((x - top) / width, 2) / 2);
}

// Each configuration's rate is the mean of its repeats.
inline Landscape recorded_landscape(const fs::path& file) {
  const Json recorded = Json::parse(read_file(file));
  Landscape landscape{"recorded", recorded["space"]};
  Point point(landscape.space.axes.size());
  for (const Json& rate : recorded["samples_per_s"]) {
    landscape.rates[point] = rate;
    landscape.space.advance(point);
  }
  const double best = landscape.best();
  for (auto& [place, rate] : landscape.rates) rate = 10 * rate.value() / best;
  return landscape;
}

inline std::vector<Landscape> made_up_landscapes() {
  return {
      landscape_of("bowl", {{"x", 8}, {"y", 8}, {"z", 8}},
                   [](const auto& at) {
                     return 0.2 +
                            0.8 * hill(at[0], 0.7, 0.4) * hill(at[1], 0.3, 0.4) * hill(at[2], 0.55, 0.6);
                   }),
      // The slower of loading and computing, and a setting that hardly matters.
      landscape_of("plateau", {{"x", 12}, {"y", 9}, {"z", 4}},
                   [](const auto& at) {
                     return std::min({1.0, 0.2 + 1.6 * at[0], 0.4 + 1.1 * at[1]}) * (1 - 0.01 * at[2]);
                   }),
      // The best is at the very edge: beyond it memory thrashes, and then runs out.
      landscape_of("cliff", {{"batch_size", 16}, {"y", 6}, {"z", 5}},
                   [](const auto& at) {
                     const double load = at[0] + 0.2 * at[1];
                     const double speed = (0.3 + 0.8 * at[0]) * hill(at[1], 0.5, 0.7) * hill(at[2], 0.8, 1);
                     return load > 0.95 ? 0 : load > 0.75 ? 0.3 * speed : speed;
                   }),
      // A broad hill, and far from it a narrow one that is a tenth higher.
      landscape_of("decoy", {{"x", 24}, {"y", 20}},
                   [](const auto& at) {
                     return 0.3 + std::max(0.6 * hill(at[0], 0.25, 0.3) * hill(at[1], 0.3, 0.3),
                                           0.7 * hill(at[0], 0.83, 0.12) * hill(at[1], 0.79, 0.12));
                   }),
      // Which number is best depends on the kind.
      landscape_of("kinds", {{"first_kind", 4}, {"second_kind", 3}, {"third_kind", 2}, {"x", 5}, {"y", 4}},
                   [](const auto& at) {
                     const double pairing = (at[1] == 0.5) == (at[2] == 1) ? 1 : 0.85;
                     return (0.6 + 0.4 * hill(at[0], 0.67, 0.3)) * pairing * hill(at[3], at[0], 0.8) *
                            (0.75 + 0.25 * at[4]);
                   })};
}

}  // namespace trawl::runner
