// The CPUs that a rank runs on.
#pragma once

#include "worker/runner/ranks/messages.h"

namespace trawl::runner {

struct Binding {
  std::vector<int> cpus;
  // It has fewer than it asked for, or shares them.
  bool has_fewer_cpus = false;
};

// Those nearest to its GPU if the site says which, and else its own part of those that this process may use.
Binding bind_rank(const RankOrder& order);

}  // namespace trawl::runner
