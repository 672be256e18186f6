// The text that `status` prints.
#pragma once

#include "common/json.h"
#include "orchestrator/analysis/results/status.h"
#include "orchestrator/store/queries.h"

namespace trawl::output {

std::string describe_status(const analysis::SweepStatus& status, double now);

// "a100 num_workers=8: 1,234 samples/s", or why there is no winner.
std::string describe_stage_result(const analysis::StageStatus& stage);
// One of a cluster's `warnings`.
std::string describe_warning(const store::FlagGroup& warning);

}  // namespace trawl::output
