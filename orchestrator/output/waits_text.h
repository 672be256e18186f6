// The text that `waits` prints.
#pragma once

#include "common/json.h"
#include "orchestrator/analysis/results/past_waits.h"

namespace trawl::output {

std::string describe_past_waits(const std::vector<analysis::WaitSummary>& summaries);
std::string describe_start_estimates(const std::vector<analysis::ExpectedStart>& estimates);

}  // namespace trawl::output
