// Choosing a stage's winners, and the GPU types worth going on with.
#pragma once

#include "orchestrator/plan/context.h"

namespace trawl::plan {

// Each configuration that could win, with its repeats taken together.
std::vector<store::Winner> qualified_configurations(const spec::Stage& stage,
                                                    const std::vector<store::TrialOutcome>& outcomes);

// One for each GPU type that has a result within the stage's constraints. `chosen` holds the swept values
// only.
std::vector<store::Winner> choose_winners(const spec::Stage& stage,
                                          const std::vector<store::TrialOutcome>& outcomes);

// Keeps the leanest of the best, by the stage's objective and tolerance.
void keep_contenders(std::vector<store::Winner>& candidates, const spec::Stage& stage);

// For the first undecided stage of a snapshot that has its outcomes.
store::StageDecided decide_stage(const Context& context, const store::Snapshot& snapshot);

}  // namespace trawl::plan
