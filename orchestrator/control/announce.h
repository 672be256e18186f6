// Tells the sweep's webhook that a cluster has finished, or that the user is needed.
#pragma once

#include <optional>
#include <string>

#include "orchestrator/store/sweep_folder.h"

namespace trawl::control {

struct Announcement {
  std::string cluster;
  std::string state;
  std::string message;
  // Tells this announcement from others of that state.
  std::string occasion;
};

// Once for each occasion, whichever controller gets to it. A call makes one try at most, and notes a failure
// on standard error. If another try is to come, it returns the seconds until that is due.
std::optional<double> announce(const store::SweepFolder& folder, const spec::Sweep& sweep,
                               const Announcement& announcement);

}  // namespace trawl::control
