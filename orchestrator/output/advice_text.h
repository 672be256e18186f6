// The text that `advise` prints.
#pragma once

#include "common/json.h"
#include "orchestrator/analysis/advice/advice.h"

namespace trawl::output {

std::string describe_advice(const analysis::Advice& advice);

}  // namespace trawl::output
