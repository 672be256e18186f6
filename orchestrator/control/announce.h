// Tells the sweep's webhook that a cluster has finished, or that the user is needed.
#pragma once

#include "orchestrator/store/sweep_folder.h"

namespace trawl::control {

struct Announcement {
  std::string cluster;
  std::string state;
  std::string message;
  // Tells this announcement from others of that state.
  std::string occasion;
};

// Once for each occasion, whichever controller gets to it. A webhook that fails is noted on standard error.
void announce(const store::SweepFolder& folder, const spec::Sweep& sweep, const Announcement& announcement);

}  // namespace trawl::control
