#include "common/search/space.h"

namespace trawl {

Strings Space::names() const {
  Strings all;
  for (const Axis& axis : axes) all.insert(all.end(), axis.names.begin(), axis.names.end());
  return all;
}

double Space::size() const {
  double points = 1;
  for (const Axis& axis : axes) points *= static_cast<double>(axis.rows.size());
  return points;
}

Settings Space::settings_at(const Point& point) const {
  Settings swept = Settings::object();
  for (std::size_t i = 0; i < point.size(); ++i) {
    for (std::size_t column = 0; column < axes[i].names.size(); ++column)
      swept[axes[i].names[column]] = axes[i].rows[point[i]][column];
  }
  return swept;
}

std::optional<Point> Space::find(const Settings& swept) const {
  Point point;
  for (const Axis& axis : axes) {
    Json row = Json::array();
    for (const auto& name : axis.names) row.push_back(swept.value(name, Json()));
    point.push_back(std::ranges::find(axis.rows, row) - axis.rows.begin());
    if (point.back() == axis.rows.size()) return std::nullopt;
  }
  return point;
}

bool Space::excludes(const Settings& swept, const Settings& context) const {
  return std::ranges::any_of(exclusions, [&](const Json& exclusion) {
    for (const auto& [name, values] : exclusion.items()) {
      const Settings& holder = swept.contains(name) ? swept : context;
      if (!holder.contains(name) || !is_one_of(holder[name], values)) return false;
    }
    return true;
  });
}

bool Space::advance(Point& point) const {
  for (std::size_t i = point.size(); i-- > 0;) {
    if (++point[i] < axes[i].rows.size()) return true;
    point[i] = 0;
  }
  return false;
}

Point Space::draw(std::mt19937_64& random) const {
  Point point;
  // The engine's output is fixed by the standard, and its distributions are not.
  for (const Axis& axis : axes) point.push_back(random() % axis.rows.size());
  return point;
}

}  // namespace trawl
