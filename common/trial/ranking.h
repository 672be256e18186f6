// Which of several results wins. The runner spends its runs by this rule, and the controller decides by it.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "common/measure/run_noise.h"
#include "common/trial/objective.h"
#include "common/trial/trial.h"

namespace trawl {

// The user's real job.
struct Work {
  std::optional<double> samples;
  std::optional<double> epochs;
  // The job script's time limit.
  std::optional<double> seconds;

  TRAWL_JSON(Work, samples, epochs, seconds)
};

// With no more rivals than this, each is run again even if it seems to have lost.
inline constexpr std::size_t kMostRunAgainAnyway = 8;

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

// Of all ranks together. `used` is what the program was seen to use.
Cost cost_of(const TrialConfig& config, const Json& used = {});

// A configuration, as it is ranked.
struct Entrant {
  // Higher is better.
  double score = 0;
  // The score's standard error, as a share of it.
  double error = 0;
  Cost cost;
  // How many settings the user would have to change.
  int changes = 0;
  // Of two that are equally good, the one with less of this wins.
  auto burden() const { return std::tie(cost, changes); }
};

struct Ranking {
  Objective objective;
  double tolerance = 0;
  RunNoise noise;
  Work work;
  // A change is then kept only for a gain beyond noise, or to save what a job is charged for.
  bool confirms = false;
  // `current` are the settings that it would replace.
  Entrant entrant(const TrialConfig& config, const TrialResult& result, double figure, int runs,
                  const Settings& current) const;
  // By what share `rival` would have to improve to take the place of `winner`.
  double lead(const Entrant& winner, const Entrant& rival) const;
  // Of those that are as good as the best: the leanest, then the one with the fewest changes, then the best.
  // Of equals it is the first. There must be one.
  std::size_t winner(const std::vector<Entrant>& entrants) const;

  TRAWL_JSON(Ranking, objective, tolerance, noise, work, confirms)
};

}  // namespace trawl
