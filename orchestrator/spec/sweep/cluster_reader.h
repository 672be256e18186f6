// One entry of a sweep's `clusters`.
#pragma once

#include "orchestrator/spec/values/settings_reader.h"

namespace trawl::spec {

// What the sweep gives to all of its clusters.
struct SweepDefaults {
  Node workload;
  Layer layer;
  // The sweep file's folder.
  fs::path folder;
  bool submitting = false;
};

bool is_builtin(const Node& workload);

Cluster read_cluster(const Node& entry, const SweepDefaults& defaults, Diagnostics& diagnostics);

}  // namespace trawl::spec
