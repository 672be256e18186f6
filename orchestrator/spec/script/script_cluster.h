// What a job script's directives mean for a sweep on one cluster.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

// For a workload that has a `script`. Gives the cluster its account, partitions, starting resources and
// starting GPU type, and the workload the script's own folder. `folder` is the folder of submission.
void take_job_script(Node& workload, const fs::path& folder, Cluster& cluster, Diagnostics& diagnostics);

}  // namespace trawl::spec
