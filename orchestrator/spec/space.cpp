#include "orchestrator/spec/space.h"

#include <set>

namespace trawl::spec {
namespace {

// Bounds the search for distinct draws when exclusions leave few.
constexpr std::int64_t kTriesPerDraw = 100;

}  // namespace

void for_each_configuration(const Stage& stage, const std::string& gpu, const Settings& context,
                            const std::function<void(const Settings& swept)>& visit) {
  const Space& space = stage.space;
  Settings others = context;
  others["gpu"] = gpu;
  const auto offer = [&](const Point& point) {
    const Settings swept = space.settings_at(point);
    if (space.excludes(swept, others)) return false;
    visit(swept);
    return true;
  };

  if (!stage.draws || space.size() <= static_cast<double>(*stage.draws)) {
    Point point(space.axes.size());
    do {
      offer(point);
    } while (space.advance(point));
    return;
  }
  std::mt19937_64 random(stage.seed);
  std::set<Point> seen;
  std::int64_t drawn = 0;
  for (std::int64_t tries = 0; drawn < *stage.draws && tries < kTriesPerDraw * (*stage.draws + 10); ++tries) {
    if (const Point point = space.draw(random); seen.insert(point).second && offer(point)) ++drawn;
  }
}

std::int64_t count_configurations(const Stage& stage, const std::string& gpu) {
  if (stage.space.exclusions.empty()) {
    const double size = stage.space.size();
    return static_cast<std::int64_t>(stage.draws ? std::min(size, static_cast<double>(*stage.draws)) : size);
  }
  std::int64_t count = 0;
  for_each_configuration(stage, gpu, stage.fixed, [&](const Settings&) { ++count; });
  return count;
}

}  // namespace trawl::spec
