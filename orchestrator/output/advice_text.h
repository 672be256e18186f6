// The text that `advise` prints.
#pragma once

#include "common/json.h"

namespace trawl::output {

std::string describe_advice(const Json& advice);

}  // namespace trawl::output
