// What makes one result better than another. The controller names winners by it, and the runner races by it.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "common/trial/trial.h"

namespace trawl {

struct Constraint {
  std::string metric;
  std::optional<double> min;
  std::optional<double> max;

  bool operator==(const Constraint&) const = default;
  TRAWL_JSON(Constraint, metric, min, max)
};

struct Objective {
  std::string metric = kRateMetric;
  bool maximize = true;
  std::vector<Constraint> constraints;

  bool seeks_speed() const { return metric == kRateMetric && maximize; }
  // Higher is better.
  double score(double figure) const { return maximize ? figure : -figure; }

  // A trial with no GPU uses none of its memory.
  static std::optional<double> figure_of(const std::string& name, const TrialConfig& config,
                                         const TrialResult& result);
  // Why the trial cannot win.
  std::optional<std::string> disqualification(const TrialConfig& config, const TrialResult& result) const;
  bool operator==(const Objective&) const = default;
  TRAWL_JSON(Objective, metric, maximize, constraints)
};

inline bool is_within_tolerance(double score, double best, double tolerance) {
  return score >= best - tolerance * std::abs(best);
}

// Among results that are equally good, the least of these wins: GPUs, then CPUs, then memory, then workers.
struct Cost {
  int cpus = 0;
  std::optional<std::int64_t> mem;
  double workers = 0;
  int gpus = 0;

  bool operator==(const Cost&) const = default;
  auto operator<=>(const Cost& other) const {
    return std::tie(gpus, cpus, mem, workers) <=> std::tie(other.gpus, other.cpus, other.mem, other.workers);
  }
};
// Of all ranks together.
Cost cost_of(const TrialConfig& config);

// Drops the candidates that are not within the tolerance of the best score, or that cost more than another
// which is.
template <typename Candidate>
void keep_leanest_of_the_best(std::vector<Candidate>& candidates, double tolerance, const auto& score,
                              const auto& cost) {
  const double best = score(*std::ranges::max_element(candidates, {}, score));
  std::erase_if(candidates,
                [&](const Candidate& one) { return !is_within_tolerance(score(one), best, tolerance); });
  const Cost least = cost(*std::ranges::min_element(candidates, {}, cost));
  std::erase_if(candidates, [&](const Candidate& one) { return cost(one) != least; });
}

}  // namespace trawl
