#pragma once

#include "orchestrator/spec/fields.h"
#include "orchestrator/spec/site.h"

namespace trawl::spec {

// `reference` is "local", the path of a site file, or the name of one.
Site read_site(const Node& reference, Problems& problems);

}  // namespace trawl::spec
