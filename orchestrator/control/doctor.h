// Finds out, without running a job, whether a sweep's jobs would be accepted and could start.
#pragma once

#include "orchestrator/store/store.h"

namespace trawl::control {

struct Check {
  std::string cluster;
  std::string check;
  bool ok = true;
  std::string problem;
  std::string remedy;
  // What to know of one that did not fail.
  std::string note;

  TRAWL_JSON(Check, cluster, check, ok, problem, remedy, note)
};

// For a cluster that this machine submits to. Its workload may be empty.
std::vector<Check> examine_cluster(const store::Store& store, const spec::Sweep& sweep,
                                   const spec::Cluster& cluster);

}  // namespace trawl::control
