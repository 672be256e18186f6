// The metric that results are judged by, and the limits that they must meet. ranking.h picks a winner by it.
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

}  // namespace trawl
