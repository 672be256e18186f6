// How the rate grows with GPUs and nodes, and up to what size that pays.
#pragma once

#include <algorithm>
#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

// Configurations of one stage that differ only in their count of nodes, GPUs or ranks; the smallest is first.
struct ScalingSeries {
  std::string label;
  // The batch of all ranks together stays the same.
  bool strong = false;
  std::vector<const Measured*> sizes;

  bool has_twin_of(const Measured& other) const {
    return std::ranges::any_of(sizes, [&](const Measured* size) { return size->is_twin_of(other); });
  }
  // By more than the stage's tolerance, within which the smaller job wins.
  bool is_faster_than_smaller(const Measured& size) const;
};

std::vector<ScalingSeries> find_scaling_series(const SweepResults& results);

// One size of a series, with the time that it takes for the real job.
struct ScalingRow {
  std::string series;
  std::string cluster;
  std::string gpu;
  std::string stage;
  Mode mode = Mode::kTrain;
  // "strong" or "weak".
  std::string kind;
  int nodes = 1;
  int ranks = 1;
  double samples_per_s = 0;
  std::optional<Interval> ci95;
  double speedup = 1;
  double efficiency = 1;
  std::optional<double> wait_s;
  double total_s = 0;
  double gpu_hours = 0;
  std::string trial_id;
  bool pays = false;

  TRAWL_JSON(ScalingRow, series, cluster, gpu, stage, mode, kind, nodes, ranks, samples_per_s, ci95, speedup,
             efficiency, wait_s, total_s, gpu_hours, trial_id, pays)
};

std::vector<ScalingRow> scaling_rows(const SweepResults& results, const ScalingSeries& series,
                                     double samples);

// The rows of every series, for the sweep's work.
std::vector<ScalingRow> scaling(const store::Database& database, const spec::Sweep& sweep,
                                const store::Waits& waits);

}  // namespace trawl::analysis
