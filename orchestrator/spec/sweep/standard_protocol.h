// The stages of a sweep that lists none.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::spec {

// Marks the clusters as running the protocol. Gives a program starting values for the parameters that it
// sweeps, where the sweep has none.
void add_starting_values(std::vector<Cluster>& clusters);

// As YAML, ready to paste, with ranges that suit the clusters.
std::string standard_protocol(const std::vector<Cluster>& clusters, bool has_own_choices);

// If the stages have a baseline, and may find something faster, this adds the one that confirms it.
void add_confirmation(std::vector<Stage>& stages);

}  // namespace trawl::spec
