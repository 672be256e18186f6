// What a stage showed that the user should know, beside its winner.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/trials.h"

namespace trawl::plan {

// Whole sentences: what was skipped, where a baseline failed, and which parameters reached nothing.
Strings notes_on_stage(const Context& context, const std::vector<store::Trial>& outcomes,
                       const store::StageDecided& decision);

}  // namespace trawl::plan
