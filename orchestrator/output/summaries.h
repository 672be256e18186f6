// The text that `list`, `best`, `import` and `profile` print.
#pragma once

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::output {

std::string describe_sweeps(const Json& sweeps, double now);
std::string describe_best(const std::vector<Json>& results, const std::vector<analysis::Field>& by = {});
std::string describe_import(const Json& reports, const std::string& store);
std::string describe_profile(const Json& profile);

}  // namespace trawl::output
