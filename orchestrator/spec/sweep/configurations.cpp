#include "orchestrator/spec/sweep/configurations.h"

#include <set>

namespace trawl::spec {
namespace {

// These bound the search for distinct draws when exclusions leave few.
constexpr double kTriesPerDraw = 100;
constexpr double kFewestTries = 100'000;
constexpr double kMostTriesPastExclusions = 5'000'000;
// After this many for each of its points, a grid has no more to give.
constexpr double kTriesPerPoint = 30;

// The exclusions in terms of rows, since they may be tried on millions of points.
class Sieve {
 public:
  Sieve(const Space& space, const Settings& context) {
    for (const Json& exclusion : space.exclusions) {
      if (auto rule = rule_of(exclusion, space, context)) rules_.push_back(std::move(*rule));
    }
  }

  bool excludes(const Point& point) const {
    return std::ranges::any_of(rules_, [&](const Rule& rule) {
      return std::ranges::all_of(rule, [&](const Condition& one) { return one.rows[point[one.axis]]; });
    });
  }

 private:
  struct Condition {
    std::size_t axis;
    std::vector<bool> rows;
  };
  using Rule = std::vector<Condition>;

  // Nothing if a setting that is not swept keeps it from applying.
  static std::optional<Rule> rule_of(const Json& exclusion, const Space& space, const Settings& context) {
    Rule rule;
    for (const auto& [name, values] : exclusion.items()) {
      const std::set<Json> wanted(values.begin(), values.end());
      std::size_t axis = 0;
      while (axis < space.axes.size() && !is_one_of(name, space.axes[axis].names)) ++axis;
      if (axis == space.axes.size()) {
        if (!context.contains(name) || !wanted.contains(context[name])) return std::nullopt;
        continue;
      }
      const auto column = std::ranges::find(space.axes[axis].names, name) - space.axes[axis].names.begin();
      Condition& condition = rule.emplace_back(Condition{axis});
      for (const Json& row : space.axes[axis].rows) condition.rows.push_back(wanted.contains(row[column]));
    }
    return rule;
  }

  std::vector<Rule> rules_;
};

double most_tries(const Stage& stage) {
  const double tries = std::min(kFewestTries + kTriesPerDraw * static_cast<double>(stage.draws.value_or(0)),
                                kTriesPerPoint * stage.space.size());
  return stage.space.exclusions.empty() ? tries : std::min(tries, kMostTriesPastExclusions);
}

bool is_sampled(const Stage& stage) {
  return stage.draws && stage.space.size() > static_cast<double>(*stage.draws);
}

void for_each_point(const Stage& stage, const std::string& gpu, Settings context,
                    const std::function<void(const Point&)>& visit) {
  const Space& space = stage.space;
  context["gpu"] = gpu;
  const Sieve sieve(space, context);
  if (!is_sampled(stage)) {
    Point point(space.axes.size());
    do {
      if (!sieve.excludes(point)) visit(point);
    } while (space.advance(point));
    return;
  }
  std::mt19937_64 random(stage.seed);
  std::set<Point> drawn;
  for (auto tries = static_cast<std::int64_t>(most_tries(stage));
       tries > 0 && std::ssize(drawn) < stage.draws; --tries) {
    if (const Point point = space.draw(random); !sieve.excludes(point) && drawn.insert(point).second)
      visit(point);
  }
}

}  // namespace

void for_each_configuration(const Stage& stage, const std::string& gpu, const Settings& context,
                            const std::function<void(const Settings& swept)>& visit) {
  if (stage.ladder) {
    visit(Settings::object());
    for (const Axis& axis : stage.space.axes) {
      for (std::size_t row = 0; row < axis.rows.size(); ++row) visit(Space{{axis}}.settings_at({row}));
    }
    return;
  }
  for_each_point(stage, gpu, context, [&](const Point& point) { visit(stage.space.settings_at(point)); });
}

std::int64_t count_configurations(const Stage& stage, const std::string& gpu) {
  if (stage.ladder) {
    std::int64_t rungs = 1;
    for (const Axis& axis : stage.space.axes) rungs += std::ssize(axis.rows);
    return rungs;
  }
  if (stage.space.exclusions.empty()) {
    const double size = stage.space.size();
    return static_cast<std::int64_t>(stage.draws ? std::min(size, static_cast<double>(*stage.draws)) : size);
  }
  std::int64_t count = 0;
  for_each_point(stage, gpu, stage.fixed, [&](const Point&) { ++count; });
  return count;
}

bool may_miss_configurations(const Stage& stage) {
  return is_sampled(stage) && most_tries(stage) < kTriesPerPoint * stage.space.size();
}

}  // namespace trawl::spec
