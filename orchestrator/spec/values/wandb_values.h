// The parameters of a Weights & Biases sweep, such as {values: [1, 2]}, and whole files of them.
#pragma once

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

// Whether it is a mapping with W&B's keys for a parameter.
bool is_wandb_parameter(const Node& node);
// The x of {value: x}, or null.
const Node* wandb_constant(const Node& node);
// Throws BadInput, with what to write instead, for a parameter that has no list of values.
std::vector<Node> expand_wandb_parameter(const Node& key, const Node& parameter);

// Throws BadInput, with the sweep to write instead, if the document is a sweep file of W&B's.
void refuse_wandb_file(const Node& document);

}  // namespace trawl::spec
