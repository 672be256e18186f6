// Whether a sweep has ranks, and whether they can be started as it asks.
#pragma once

#include "orchestrator/spec/sweep/stage_reader.h"

namespace trawl::spec {

// Nothing if the sweep never speaks of ranks, so that its programs are started as they would be by hand.
std::optional<RankRules> rank_rules(const Sweep& sweep, const Cluster& cluster, const std::string& gpu);

void check_ranks(const Cluster& cluster, const StageSource& source, const std::string& gpu,
                 Diagnostics& diagnostics);
void check_variants(const Cluster& cluster, const std::vector<StageSource>& stages, const Origin& workload,
                    Diagnostics& diagnostics);

}  // namespace trawl::spec
