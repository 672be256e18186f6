// How the rate grows with GPUs and nodes, and up to what size that pays.
#pragma once

#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

// Configurations of one stage that differ only in their count of nodes, GPUs or ranks; the smallest is first.
struct ScalingSeries {
  std::string label;
  // The batch of all ranks together stays the same.
  bool strong = false;
  std::vector<const Measured*> sizes;

  // By more than the stage's tolerance, within which the smaller job wins.
  bool is_faster_than_smaller(const Measured& size) const;
};

std::vector<ScalingSeries> find_scaling_series(const SweepResults& results);

// A row for each size of one series, with the time that it takes for that many samples.
Json scaling_rows(const SweepResults& results, const ScalingSeries& series, double samples);

// The rows of every series, for the sweep's work.
Json scaling(const store::Database& database, const spec::Sweep& sweep, const store::Waits& waits);

}  // namespace trawl::analysis
