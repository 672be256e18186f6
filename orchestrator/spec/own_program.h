// How a user's own program is measured, and what it can be expected to take notice of.
#pragma once

#include "orchestrator/spec/fields.h"
#include "orchestrator/spec/sweep.h"

namespace trawl::spec {

// The keys `metrics` and `reporter`, of a workload whose command has been read.
void read_reporting(Fields& fields, Workload& workload, Problems& problems);

// Its own command's, then its variants'.
Strings words_of_commands(const Workload& workload);
// The placeholders in its command and environment.
Strings placeholders_of(const Cluster& cluster, const Stage& stage);
// By a placeholder, or by reading $TRAWL_PARAMS.
bool asks_for_parameter(const Cluster& cluster, const Stage& stage, const std::string& name);
// Whether it looks like a Python program, whose loader the reporter will find and set.
bool is_attached_to(const Workload& workload);

// Any name may be a metric's, so one of trawl's own in another letter case would go unnoticed. It is refused.
const std::string& metric_name(const Node& node);

}  // namespace trawl::spec
