// Choosing a stage's winners, and the GPU types worth going on with.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/plan/repeats.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

store::Winner as_winner(const Configuration& configuration);

// One for each GPU type that has a result within the stage's constraints. `chosen` holds the swept values
// only.
std::vector<store::Winner> choose_winners(const spec::Stage& stage,
                                          const std::vector<store::Trial>& outcomes);

// Keeps the leanest of the best, by the stage's objective and tolerance.
void keep_contenders(std::vector<store::Winner>& candidates, const spec::Stage& stage);

// The same, for the stage that follows `earlier`, with what those handed on in `chosen`.
std::vector<store::Winner> stage_winners(const Context& context,
                                         const std::vector<store::OpenedStage>& earlier,
                                         const std::vector<store::Trial>& outcomes);

// For the first undecided stage of a snapshot that has its outcomes.
store::StageDecided decide_stage(const Context& context, const store::Snapshot& snapshot);

}  // namespace trawl::plan
