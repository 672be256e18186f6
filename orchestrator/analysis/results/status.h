#pragma once

#include "common/os/processes.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"

namespace trawl::analysis {

// What `status --json` prints (docs/commands.md). The text forms are drawn from it too.
Json sweep_status(const store::Database& database, const store::SweepFolder& folder, const spec::Sweep& sweep,
                  const std::optional<ProcessIdentity>& controller);

// What `list --json` prints, the oldest first.
Json list_of_sweeps(const store::Store& store, const store::Database& database);

}  // namespace trawl::analysis
