#pragma once

#include "orchestrator/spec/site/site.h"
#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

// `reference` is "local", the path of a site file, or the name of one.
Site read_site(const Node& reference, Diagnostics& diagnostics);

}  // namespace trawl::spec
