// The checks that need the whole sweep: each stage against the earlier ones, and against each cluster.
#pragma once

#include "orchestrator/spec/sweep/stage_reader.h"

namespace trawl::spec {

void check_sweep(const std::vector<Cluster>& clusters, const std::vector<StageSource>& stages,
                 const Origin& workload, Diagnostics& diagnostics);

}  // namespace trawl::spec
