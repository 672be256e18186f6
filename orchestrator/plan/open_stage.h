// Opening a stage.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

// Its trials, those of later stages that can join the queue already, and then the record that opens it.
store::Records open_next_stage(const Context& context, const store::Snapshot& snapshot);

}  // namespace trawl::plan
