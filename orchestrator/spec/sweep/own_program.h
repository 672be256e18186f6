// How a user's own program is measured, and what it can be expected to take notice of.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

// The keys `metrics` and `reporter`, of a workload whose command has been read.
void read_reporting(Mapping& fields, Workload& workload, Diagnostics& diagnostics);

// Its own command's, then its variants'.
Strings words_of_commands(const Workload& workload);
// The placeholders in its command and environment.
Strings placeholders_of(const Cluster& cluster, const Stage& stage);
// By a placeholder, or as a choice that trawl acts on. Whether it reads $TRAWL_PARAMS, only a trial can show.
bool asks_for_parameter(const Cluster& cluster, const Stage& stage, const std::string& name);
// Whether the reporter is to measure it and set its loader, should it turn out to be a Python program.
bool is_attached_to(const Workload& workload);

// Any name may be a metric's, so one of trawl's own in another letter case would go unnoticed. It is refused.
const std::string& metric_name(const Node& node);

}  // namespace trawl::spec
