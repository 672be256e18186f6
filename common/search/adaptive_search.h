// Chooses the next configuration by its expected improvement under a Gaussian process (Jones, Schonlau and
// Welch, 1998). docs/internals/search-method.md gives the method.
#pragma once

#include <functional>
#include <map>

#include "common/search/gaussian_process.h"
#include "common/search/space.h"

namespace trawl {

class AdaptiveSearch {
 public:
  struct Observation {
    // Higher is better. Nothing for a configuration that failed or cannot win.
    std::optional<double> score;
    // The standard error, as a share of the score.
    double noise = 0;
  };
  using Filter = std::function<bool(const Point&)>;

  // A gain of less than `tolerance`, as a share of the best score, is not worth looking for.
  AdaptiveSearch(Space space, std::uint64_t seed, double tolerance);

  // A later observation of a point replaces an earlier one.
  void observe(const Point& point, const Observation& observation) { seen_[point] = observation; }
  // Nothing once no point that is allowed promises a gain.
  std::optional<Point> propose(const Filter& is_allowed);
  // The untried point with the next lower number on the axis that sweeps `name`.
  std::optional<Point> step_down(Point point, const std::string& name) const;

 private:
  // The points one step along an ordered axis, or with another value on any other.
  std::vector<Point> neighbours(const Point& point) const;
  std::vector<Point> candidates(const Filter& is_allowed, const Point& best);
  GaussianProcess::Vector place_of(const Point& point) const;
  double squared_distance(const Point& one, const Point& other) const;
  // From the nearest point that has been tried.
  double remoteness(const Point& point) const;
  // Whether it is better than the points nearest to it that have been tried.
  bool is_peak(const Point& point) const;
  // An untried neighbour of one of the highest peaks. The model smooths over cliffs and narrow hills.
  std::optional<Point> climb(const Filter& is_allowed) const;
  // Returns the best point, and how large a gain matters in the model's unit.
  std::pair<Point, double> fit_model();

  Space space_;
  // For each axis, its rows from the least up, and where each row lies.
  std::vector<std::vector<std::size_t>> rows_in_order_;
  std::vector<std::vector<double>> coordinates_;
  std::mt19937_64 random_;
  double tolerance_;
  int last_looks_ = 0;
  std::map<Point, Observation> seen_;
  GaussianProcess model_;
};

// The most configurations that a search tries unless it is told otherwise.
std::int64_t default_search_budget(const Space& space);

}  // namespace trawl
