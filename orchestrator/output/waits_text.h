// The text that `waits` prints.
#pragma once

#include "common/json.h"

namespace trawl::output {

std::string describe_past_waits(const std::vector<Json>& summaries);
std::string describe_start_estimates(const std::vector<Json>& estimates);

}  // namespace trawl::output
