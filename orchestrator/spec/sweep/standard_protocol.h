// The stages of a sweep that lists none.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::spec {

// Marks the clusters as running the protocol. Gives a program starting values for the parameters that it
// sweeps, where the sweep has none.
void add_starting_values(std::vector<Cluster>& clusters);

// As YAML, ready to paste, with ranges that suit the clusters.
std::string standard_protocol(const std::vector<Cluster>& clusters);

}  // namespace trawl::spec
