// The text that `advise` prints.
#pragma once

#include "common/json.h"
#include "orchestrator/analysis/advice/advice.h"

namespace trawl::output {

std::string describe_summary(const analysis::Advice& advice);
// `explains` adds the evidence, and the questions that have no answer. With `has_script`, the lines to paste
// are left out, since the changed script follows.
std::string describe_advice(const analysis::Advice& advice, bool explains, bool has_script);

}  // namespace trawl::output
