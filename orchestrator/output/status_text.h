// The text that `status` prints, from analysis::sweep_status.
#pragma once

#include "common/json.h"

namespace trawl::output {

std::string describe_status(const Json& status, double now);

// "a100 num_workers=8: 1,234 samples/s", or why there is no winner.
std::string describe_stage_result(const Json& stage);
// One of a cluster's `warnings`.
std::string describe_warning(const Json& warning);
// How many of a stage's trials are over.
std::int64_t finished_trials(const Json& stage);

}  // namespace trawl::output
