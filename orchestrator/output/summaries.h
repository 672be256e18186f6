// The text that `list`, `best` and `profile` print.
#pragma once

#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/status.h"
#include "orchestrator/analysis/tables/fields.h"

namespace trawl::output {

std::string describe_sweeps(const std::vector<analysis::ListedSweep>& sweeps, double now);
std::string describe_best(const std::vector<analysis::Best>& results,
                          const std::vector<analysis::Field>& by = {});
std::string describe_profile(const Json& profile);

}  // namespace trawl::output
