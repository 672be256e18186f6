// How much runs of the same configuration differ. docs/reference/searching.md gives the method.
#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/measure/estimate.h"

namespace trawl {

inline constexpr const char* kRunsMetric = "runs";

// The standard deviation between a trial's runs, as a share of their mean.
inline constexpr const char* kRunDeviationMetric = "run_deviation";
inline constexpr const char* kSlowedRunsMetric = "slowed_runs";

// How far those fell short of the others, summed, as a share of the rate.
inline constexpr const char* kSlowedLossMetric = "slowed_loss";

// What the runs of one configuration came to.
struct RunSummary {
  int runs = 1;
  double deviation = 0;
  // Those that were far slower than the rest, and are not among them.
  int slowed = 0;
  double loss = 0;
  static RunSummary in(const std::map<std::string, double>& measurements);
  void write_to(std::map<std::string, double>& measurements) const;
};

// Pooled over configurations, since two or three runs of one say little.
struct RunNoise {
  double squares = 0;
  int freedom = 0;
  int all_runs = 0;
  double loss = 0;
  void add(const RunSummary& summary);
  // Nothing until some configuration has been run twice.
  std::optional<double> deviation() const;
  // Of the mean of so many runs, as a share of it. 0 if the noise is unknown.
  double standard_error(int runs) const { return deviation().value_or(0) / std::sqrt(runs); }
  // The interval is at least as wide as the noise makes it. Its lower end allows for slowed runs, which a
  // real job will meet too.
  Rate widen(const Rate& rate, int runs) const;

  TRAWL_JSON(RunNoise, squares, freedom, all_runs, loss)
};

// The rates of one configuration, run by run.
class RunSeries {
 public:
  RunSeries() = default;
  // For runs of which only the summary is left.
  RunSeries(const Estimate& mean, const RunSummary& summary);
  // Drops the earlier runs if they met colder caches.
  void add(const Estimate& rate, bool may_be_cold, bool others_were_cold, const RunNoise& noise);
  const Estimate& mean() const { return mean_; }
  const RunSummary& summary() const { return summary_; }

 private:
  struct OneRun {
    double rate = 0;
    double margin = 0;
    bool may_be_cold = false;
  };
  std::vector<OneRun> runs_;
  Estimate mean_;
  RunSummary summary_;
};

// How far a configuration's rate wanders between stages, beyond what the noise between runs explains. Runs
// that follow each other share that error, so it bears on a rate, and not on a ratio of runs that took turns.
class Drift {
 public:
  struct Mean {
    double rate = 0;
    int runs = 1;
  };
  // Of one configuration, stage by stage.
  void add(std::vector<Mean> means);
  Rate widen(const Rate& rate, const RunNoise& noise) const;

 private:
  double squares_ = 0;
  int freedom_ = 0;
  double runs_ = 0;
  int means_ = 0;
};

// `one` over `other`, with its interval.
Estimate ratio_of(const Estimate& one, const Estimate& other);

inline bool differ_beyond_noise(const Estimate& one, const Estimate& other) {
  return !ratio_of(one, other).overlaps({1});
}

}  // namespace trawl
