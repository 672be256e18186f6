#pragma once

#include "orchestrator/spec/fields.h"

namespace trawl::spec {

// The values of {from, to} with `step`, `times`, or `count` and `log`, as if they had been typed in a list.
std::vector<Node> expand_range(const Node& range, const std::string& setting, bool builtin,
                               Problems& problems);

}  // namespace trawl::spec
