#pragma once

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

// Applies `--set path.to.key=value`. The value is YAML; a list item is chosen by its name or its index from
// 0.
void apply_override(Node& document, const std::string& assignment);

}  // namespace trawl::spec
