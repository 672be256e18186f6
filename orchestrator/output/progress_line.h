// One line on how far a sweep has come, how long it has left, and what it is waiting for.
#pragma once

#include "orchestrator/analysis/results/status.h"

namespace trawl::output {

// "[#####.....]"
std::string progress_bar(double share);

// `planned` has the most trials of each stage, over all clusters.
std::string progress_line(const analysis::SweepStatus& status, const std::vector<std::int64_t>& planned,
                          double now);

}  // namespace trawl::output
