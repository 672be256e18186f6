#pragma once

#include "common/json.h"

namespace trawl::runner {

// The node that this attempt runs on, and trawl's version.
Json describe_node();

}  // namespace trawl::runner
