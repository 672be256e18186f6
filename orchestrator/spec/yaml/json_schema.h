// JSON Schemas for editors. They are written in templates/schema; trawl's own readers do not use them.
#pragma once

#include "common/json.h"

namespace trawl::spec {

// `kind` is "sweep" or "site".
Json json_schema(const std::string& kind);

}  // namespace trawl::spec
