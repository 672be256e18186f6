// Whether a baseline that failed shows the program to be broken, or only unfit for one GPU type.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

// For the first undecided stage of a snapshot that has its outcomes. If that is a baseline whose crash may be
// due to its GPU type, these add one trial to it on another type.
store::Records try_baseline_elsewhere(const Context& context, const store::Snapshot& snapshot);

// One more trial for the latest stage, which is a baseline. None if it cannot run on that type.
store::Records add_baseline_on(const Context& context, const store::Snapshot& snapshot,
                               const std::string& gpu);

// Fills in `crashed_on` and `program_is_broken`.
void judge_baseline(const spec::Stage& stage, const std::vector<store::Trial>& outcomes,
                    store::StageDecided& decision);

}  // namespace trawl::plan
