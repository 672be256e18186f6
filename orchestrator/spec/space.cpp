#include "orchestrator/spec/space.h"

#include <random>
#include <set>

namespace trawl::spec {
namespace {

// The chosen row of each axis.
using Point = std::vector<std::size_t>;

// Bounds the search for distinct draws when exclusions leave few.
constexpr std::int64_t kTriesPerDraw = 100;

void assign(const Stage& stage, const Point& point, Settings& swept) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Axis& axis = stage.axes[i];
    for (std::size_t column = 0; column < axis.names.size(); ++column)
      swept[axis.names[column]] = axis.rows[point[i]][column];
  }
}

bool is_excluded(const Stage& stage, const Settings& swept, const Settings& context) {
  return std::ranges::any_of(stage.exclusions, [&](const Json& exclusion) {
    for (const auto& [name, values] : exclusion.items()) {
      const Settings& holder = swept.contains(name) ? swept : context;
      if (!holder.contains(name) || !is_one_of(holder[name], values)) return false;
    }
    return true;
  });
}

// The last axis turns fastest. False after the last point.
bool advance(const Stage& stage, Point& point) {
  for (std::size_t i = point.size(); i-- > 0;) {
    if (++point[i] < stage.axes[i].rows.size()) return true;
    point[i] = 0;
  }
  return false;
}

}  // namespace

void for_each_configuration(const Stage& stage, const std::string& gpu, const Settings& context,
                            const std::function<void(const Settings& swept)>& visit) {
  Settings others = context;
  others["gpu"] = gpu;
  Settings swept = Settings::object();
  const auto offer = [&](const Point& point) {
    assign(stage, point, swept);
    if (is_excluded(stage, swept, others)) return false;
    visit(swept);
    return true;
  };

  Point point(stage.axes.size());
  if (!stage.draws || stage.grid_size() <= static_cast<double>(*stage.draws)) {
    do {
      offer(point);
    } while (advance(stage, point));
    return;
  }
  // The engine's output is fixed by the standard, and its distributions are not.
  std::mt19937_64 random(stage.seed);
  std::set<Point> seen;
  std::int64_t drawn = 0;
  for (std::int64_t tries = 0; drawn < *stage.draws && tries < kTriesPerDraw * (*stage.draws + 10); ++tries) {
    for (std::size_t i = 0; i < point.size(); ++i) point[i] = random() % stage.axes[i].rows.size();
    if (seen.insert(point).second && offer(point)) ++drawn;
  }
}

std::int64_t count_configurations(const Stage& stage, const std::string& gpu) {
  if (stage.exclusions.empty()) {
    return static_cast<std::int64_t>(
        stage.draws ? std::min(stage.grid_size(), static_cast<double>(*stage.draws)) : stage.grid_size());
  }
  std::int64_t count = 0;
  for_each_configuration(stage, gpu, stage.fixed, [&](const Settings&) { ++count; });
  return count;
}

}  // namespace trawl::spec
