#include "common/search/adaptive_search.h"

#include <cmath>
#include <numeric>

namespace trawl {
namespace {

// A larger space is sampled afresh at each step.
constexpr std::size_t kMostCandidates = 2000;
// Fitting is cubic in this.
constexpr std::size_t kMostModelled = 300;
constexpr std::size_t kTuningInterval = 4;
// The search may end when the best expected gain is below this share of the tolerance.
constexpr double kNegligibleGain = 0.3;
// Before it does, it looks in so many more of the places that are farthest from all that it has tried.
constexpr int kLastLooks = 15;
// A peak is the best within about a fifth of the range of every axis.
constexpr double kSquaredReachPerAxis = 0.045;
// The two best points may be on one hill. Beside them, the highest other peak is climbed.
constexpr std::size_t kBestClimbed = 2;
constexpr double kDeviationsToHope = 3;

bool is_ordered(const Axis& axis) {
  return axis.rows.size() > 2 &&
         std::ranges::all_of(axis.rows, [](const Json& row) { return row[0].is_number(); });
}

std::vector<bool> categories_of(const Space& space) {
  std::vector<bool> is_category;
  for (const Axis& axis : space.axes) is_category.push_back(!is_ordered(axis));
  return is_category;
}

// Unlike std::max_element, it works out each merit once.
const Point& highest(const std::vector<Point>& points, const std::function<double(const Point&)>& merit) {
  std::vector<double> merits;
  std::ranges::transform(points, std::back_inserter(merits), merit);
  return points[std::ranges::max_element(merits) - merits.begin()];
}

// Enough to see the lie of the land, before which the model's confidence means little.
std::size_t fewest_trials(const Space& space) {
  return static_cast<std::size_t>(8 + 3 * std::log2(space.size()));
}

}  // namespace

std::int64_t default_search_budget(const Space& space) {
  return std::llround(std::min(space.size(), 4 * static_cast<double>(fewest_trials(space))));
}

AdaptiveSearch::AdaptiveSearch(Space space, std::uint64_t seed, double tolerance)
    : space_(std::move(space)), random_(seed), tolerance_(tolerance), model_(categories_of(space_)) {
  for (const Axis& axis : space_.axes) {
    std::vector<std::size_t>& order = rows_in_order_.emplace_back(axis.rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t row) -> const Json& { return axis.rows[row]; });
    // By rank, since people space their values as they expect them to matter.
    const double spacing = is_ordered(axis) ? 1 / static_cast<double>(order.size() - 1) : 1;
    std::vector<double>& coordinates = coordinates_.emplace_back(order.size());
    for (std::size_t rank = 0; rank < order.size(); ++rank)
      coordinates[order[rank]] = spacing * static_cast<double>(rank);
  }
}

GaussianProcess::Vector AdaptiveSearch::place_of(const Point& point) const {
  GaussianProcess::Vector place(point.size());
  for (std::size_t i = 0; i < point.size(); ++i) place[i] = coordinates_[i][point[i]];
  return place;
}

std::vector<Point> AdaptiveSearch::neighbours(const Point& point) const {
  std::vector<Point> found;
  for (std::size_t i = 0; i < point.size(); ++i) {
    const auto& order = rows_in_order_[i];
    const auto own = std::ranges::find(order, point[i]) - order.begin();
    const std::ptrdiff_t reach = is_ordered(space_.axes[i]) ? 1 : std::ptrdiff_t{kMostCandidates};
    for (auto rank = std::max<std::ptrdiff_t>(0, own - reach);
         rank <= own + reach && rank < std::ssize(order); ++rank)
      found.emplace_back(point)[i] = order[rank];
  }
  return found;
}

std::optional<Point> AdaptiveSearch::step_down(Point point, const std::string& name) const {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const auto own = std::ranges::find(rows_in_order_[i], point[i]);
    if (space_.axes[i].names[0] != name || own == rows_in_order_[i].begin()) continue;
    point[i] = *(own - 1);
    if (!seen_.contains(point)) return point;
    break;
  }
  return std::nullopt;
}

std::vector<Point> AdaptiveSearch::candidates(const Filter& is_allowed, const Point& best) {
  std::vector<Point> points = neighbours(best);
  if (space_.size() <= kMostCandidates) {
    points = {Point(space_.axes.size())};
    for (Point point = points[0]; space_.advance(point);) points.push_back(point);
  } else {
    std::generate_n(std::back_inserter(points), kMostCandidates, [&] { return space_.draw(random_); });
  }
  std::erase_if(points, [&](const Point& point) { return seen_.contains(point) || !is_allowed(point); });
  return points;
}

std::pair<Point, double> AdaptiveSearch::fit_model() {
  std::vector<std::pair<Point, Observation>> ranked(seen_.begin(), seen_.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second.score; });
  ranked.resize(std::min(ranked.size(), kMostModelled));
  const auto scored =
      std::ranges::count_if(ranked, [](const auto& entry) { return entry.second.score.has_value(); });
  const auto score_at = [&](std::ptrdiff_t rank) {
    return scored == 0 ? 0 : ranked[rank].second.score.value_or(0);
  };
  // A failure counts as the worst result.
  const double worst = score_at(scored - 1);
  std::vector<GaussianProcess::Observation> observations;
  for (const auto& [point, observation] : ranked) {
    const double value = observation.score.value_or(worst);
    observations.push_back({place_of(point), value, observation.noise * std::abs(value)});
  }
  model_.fit(std::move(observations), seen_.size() % kTuningInterval == 0);
  return {ranked[0].first, tolerance_ * std::abs(score_at(0))};
}

double AdaptiveSearch::squared_distance(const Point& one, const Point& other) const {
  double sum = 0;
  for (std::size_t i = 0; i < one.size(); ++i) {
    const double gap = std::min(1.0, std::abs(coordinates_[i][one[i]] - coordinates_[i][other[i]]));
    sum += gap * gap;
  }
  return sum;
}

double AdaptiveSearch::remoteness(const Point& point) const {
  double nearest = HUGE_VAL;
  for (const auto& [other, observation] : seen_) nearest = std::min(nearest, squared_distance(point, other));
  return nearest;
}

bool AdaptiveSearch::is_peak(const Point& point) const {
  const double reach = kSquaredReachPerAxis * static_cast<double>(point.size());
  return std::ranges::none_of(seen_, [&](const auto& other) {
    return other.second.score > seen_.at(point).score && squared_distance(point, other.first) < reach;
  });
}

std::optional<Point> AdaptiveSearch::climb(const Filter& is_allowed) const {
  std::vector<Point> ranked;
  for (const auto& [point, observation] : seen_) {
    if (observation.score) ranked.push_back(point);
  }
  std::ranges::stable_sort(ranked, std::greater(), [&](const Point& point) { return seen_.at(point).score; });
  if (ranked.size() > kBestClimbed) {
    const auto peak = std::find_if(ranked.begin() + kBestClimbed, ranked.end(),
                                   [&](const Point& point) { return is_peak(point); });
    ranked[kBestClimbed] = peak != ranked.end() ? *peak : ranked[kBestClimbed - 1];
    ranked.resize(kBestClimbed + 1);
  }
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    std::vector<Point> around = neighbours(ranked[rank]);
    // The edge of a cliff can run across the axes, so the best point also gets its promising diagonals.
    for (std::size_t i = 0, direct = rank == 0 ? around.size() : 0; i < direct; ++i) {
      std::ranges::copy_if(neighbours(around[i]), std::back_inserter(around), [&](const Point& point) {
        const auto belief = model_.predict(place_of(point));
        return belief.mean + kDeviationsToHope * belief.deviation > seen_.at(ranked[0]).score;
      });
    }
    std::erase_if(around, [&](const Point& point) { return seen_.contains(point) || !is_allowed(point); });
    if (around.empty()) continue;
    return highest(around, [&](const Point& point) {
      const auto belief = model_.predict(place_of(point));
      return belief.mean + belief.deviation;
    });
  }
  return std::nullopt;
}

std::optional<Point> AdaptiveSearch::propose(const Filter& is_allowed) {
  if (seen_.empty()) {
    const std::vector<Point> points = candidates(is_allowed, space_.draw(random_));
    return points.empty() ? std::nullopt : std::optional(points[random_() % points.size()]);
  }
  const auto [best, material_gain] = fit_model();
  const std::vector<Point> points = candidates(is_allowed, best);
  if (points.empty()) return std::nullopt;

  // The best observation is partly luck, so the gain is over what the model makes of it.
  const double leader = model_.predict(place_of(best)).mean;
  const auto gain = [&, worthwhile = leader + material_gain / 2](const Point& point) {
    return model_.predict(place_of(point)).expected_gain_over(worthwhile);
  };
  const auto most_remote = [&] {
    return highest(points, [&](const Point& point) { return remoteness(point); });
  };
  // The model cannot promise a gain where it has seen nothing, so every other step goes there.
  const bool explores = !seen_.at(best).score || seen_.size() % 2 == 0;
  if (seen_.size() < 2 + space_.axes.size()) return points[random_() % points.size()];
  if (seen_.size() >= fewest_trials(space_) && seen_.at(best).score) {
    if (auto point = climb(is_allowed)) return point;
    if (last_looks_ < kLastLooks) {
      ++last_looks_;
      return most_remote();
    }
    if (gain(highest(points, gain)) < kNegligibleGain * material_gain) return std::nullopt;
  }
  return explores ? most_remote() : highest(points, gain);
}

}  // namespace trawl
