// What a sweep will cost, before any of it has run.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::plan {

struct StageEstimate {
  // An upper bound, over all clusters.
  std::int64_t trials = 0;
  // For each GPU type, as many as `seconds` fill.
  std::int64_t jobs = 0;
  // If every trial is measured for max_time.
  double seconds = 0;
  double gpu_seconds = 0;
  // With the usual repeats of close rivals, and the same for each GPU that a run holds.
  std::int64_t runs = 0;
  double gpu_runs = 0;
};

// One for each stage. Throws BadInput if the sweep is above the limit on trials.
std::vector<StageEstimate> estimate_stages(const spec::Sweep& sweep);

inline StageEstimate total_of(const std::vector<StageEstimate>& stages) {
  StageEstimate total;
  for (const StageEstimate& stage : stages) {
    total = {total.trials + stage.trials,           total.jobs + stage.jobs, total.seconds + stage.seconds,
             total.gpu_seconds + stage.gpu_seconds, total.runs + stage.runs, total.gpu_runs + stage.gpu_runs};
  }
  return total;
}

}  // namespace trawl::plan
