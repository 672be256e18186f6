// How well a training configuration is supplied with data, by its own timers and by the trials that match it.
#pragma once

#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

// A share of the time, lost to data, that is not worth acting on.
inline constexpr double kSmallLoss = 0.05;

struct DataBottleneck {
  const Measured& training;
  // Its model alone and its loader alone, where they were measured.
  const Measured* model;
  const Measured* loader;
  // Shares of a step.
  std::optional<double> waiting;
  std::optional<double> copying;

  DataBottleneck(const SweepResults& results, const Measured& one);

  // The share of the time that is lost to data.
  std::optional<double> loss() const;
  // "data", "model", "both" or "unknown".
  std::string verdict() const;
};

// Whether it said that it ran in that mode, and did so on the same cluster and count of ranks.
bool is_confirmed(const Measured& one, Mode mode, const Measured& training);
bool loads_same_data(const Measured& loader, const Measured& training);
std::optional<double> share_of_step(const Measured& one, const std::string& phase);

}  // namespace trawl::analysis
