// Two sweeps, configuration by configuration. In JSON, it is what `compare` prints (docs/reference/json.md).
#pragma once

#include <set>

#include "common/measure/estimate.h"
#include "common/trial/settings.h"
#include "common/trial/trial.h"
#include "orchestrator/analysis/results/configurations.h"

namespace trawl::analysis {

enum class Change {
  kAdded,
  // It worked, and now it or one of its repeats fails.
  kBroken,
  kFaster,
  kMended,
  kNoResult,
  // It worked, and now has not run: it is pending, cancelled or skipped.
  kNotRun,
  kRemoved,
  kSlower,
  // Both ran, but one was pruned, or has no rate or no interval.
  kUnsure,
  kWithinNoise
};
constexpr auto names_of(Change) {
  return std::array{"added",   "broken",  "faster", "mended", "no_result",
                    "not_run", "removed", "slower", "unsure", "within_noise"};
}

// A configuration in one of the sweeps.
struct ComparedSide {
  std::string trial_id;
  TrialState state = TrialState::kPending;
  std::optional<std::string> cause;
  std::optional<double> samples_per_s;
  std::optional<Interval> ci95;
  Strings flags;
  std::size_t repeats = 0;
  int failed_repeats = 0;

  TRAWL_JSON(ComparedSide, trial_id, state, cause, samples_per_s, ci95, flags, repeats, failed_repeats)
};

struct ChangedValue {
  Json before;
  Json after;

  TRAWL_JSON(ChangedValue, before, after)
};

struct ComparedConfiguration {
  std::string cluster;
  std::string gpu;
  std::string stage;
  Mode mode = Mode::kTrain;
  Settings swept;
  std::optional<ComparedSide> before;
  std::optional<ComparedSide> after;
  Change verdict = Change::kUnsure;
  // As a share of the earlier rate.
  std::optional<double> change;
  std::optional<Interval> change_ci95;
  std::optional<double> noise;
  bool same_measurement = false;
  std::map<std::string, ChangedValue> changed_settings;

  TRAWL_JSON(ComparedConfiguration, cluster, gpu, stage, mode, swept, before, after, verdict, change,
             change_ci95, noise, same_measurement, changed_settings)
};

// A fact of provenance, with all the values that it had in each sweep.
struct ChangedFact {
  std::string name;
  std::set<Json> before;
  std::set<Json> after;

  TRAWL_JSON(ChangedFact, name, before, after)
};

// The result of --fail-below.
struct Gate {
  double fail_below = 0;
  bool passed = false;
  Strings failures;
  Strings warnings;

  TRAWL_JSON(Gate, fail_below, passed, failures, warnings)
};

struct ComparedSweep {
  std::string sweep;
  std::string sweep_id;
  std::optional<std::string> file;

  bool operator==(const ComparedSweep&) const = default;

  TRAWL_JSON(ComparedSweep, sweep, sweep_id, file)
};

struct Comparison {
  std::vector<ComparedConfiguration> configurations;
  std::vector<ChangedFact> provenance;
  // These three are left for the caller to fill in.
  ComparedSweep before;
  ComparedSweep after;
  std::optional<Gate> gate;

  TRAWL_JSON(Comparison, configurations, provenance, before, after, gate)
};

// With no `noise`, the allowance depends on whether a pair ran on one node.
Comparison compare_trials(const TrialSource& before, const TrialSource& after, std::optional<double> noise);

// For a fall of more than that share.
Gate judge_comparison(const std::vector<ComparedConfiguration>& configurations, double fail_below,
                      bool after_is_running);

}  // namespace trawl::analysis
