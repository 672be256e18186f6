// Keeping a cluster's imported waits fresh, without being asked and without holding anything up.
#pragma once

#include "common/os/subprocess.h"
#include "orchestrator/spec/site/site.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::control {

// Starts `program` to import the site's history, unless the site forbids it or that was tried in the last
// half day. It ends by itself in about a minute. Throws nothing: if it cannot be started, nothing is
// returned.
std::optional<Child> start_history_refresh(const fs::path& program, const store::SweepFolder& folder,
                                           const spec::Site& site);

// What that process does. Throws Failure.
void refresh_history(const store::SweepFolder& folder, const std::string& cluster);

// Why the latest refresh failed, unless an import has worked since.
std::optional<std::string> history_refresh_problem(const fs::path& store, const std::string& cluster);

}  // namespace trawl::control
