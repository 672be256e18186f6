// The sweeps of Hydra's override grammar, such as range(2,6), choice(a,b) and a,b.
#pragma once

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

// Whether the text calls one of Hydra's functions.
bool is_hydra_call(const std::string& text);
// Also a plain list with commas.
bool is_hydra_sweep(const std::string& text);

// The values that Hydra would try, as if they had been typed in a list. Throws BadInput, with what to write
// instead, for a sweep that has no such list.
std::vector<Node> expand_hydra_sweep(const Node& sweep);
// What to write for it under a stage's `sweep`.
std::string respell_hydra_sweep(const Node& sweep);

}  // namespace trawl::spec
