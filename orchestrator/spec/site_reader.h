#pragma once

#include "orchestrator/spec/fields.h"
#include "orchestrator/spec/site.h"

namespace trawl::spec {

// `reference` is "local", the path of a site file, or the name of one in ~/.config/trawl/sites.
Site read_site(const Node& reference, Problems& problems);

// The site for a sweep that names none. Throws BadInput on what looks like a login node.
Node default_site(const Origin& sweep);

}  // namespace trawl::spec
