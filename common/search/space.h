// A grid of settings, which is never expanded.
#pragma once

#include <random>

#include "common/trial/settings.h"

namespace trawl {

// Values that vary together. Each row holds one for each name.
struct Axis {
  Strings names;
  std::vector<Json> rows;

  TRAWL_JSON(Axis, names, rows)
};

// The chosen row of each axis.
using Point = std::vector<std::size_t>;

struct Space {
  std::vector<Axis> axes;
  // Each maps names, or "gpu", to lists of values. A configuration that matches on every name is left out.
  std::vector<Json> exclusions;

  Strings names() const;
  // Before exclusions. It can be far too large for an integer.
  double size() const;
  Settings settings_at(const Point& point) const;
  // Nothing if the settings are not on the grid.
  std::optional<Point> find(const Settings& swept) const;
  // `context` holds the settings that are not swept, and "gpu".
  bool excludes(const Settings& swept, const Settings& context) const;
  // The last axis turns fastest. False after the last point.
  bool advance(Point& point) const;
  Point draw(std::mt19937_64& random) const;

  TRAWL_JSON(Space, axes, exclusions)
};

}  // namespace trawl
