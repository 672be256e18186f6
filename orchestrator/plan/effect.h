// Finds the trials whose setting never took effect, which must not win.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/queries.h"

namespace trawl::plan {

// The outcomes of stage `number`, with those trials as `skipped` and flagged `no_effect`. A program may
// rightly divide a value among its ranks or steps, so one trial alone shows nothing: each is compared with
// the others, and with the winners of the stages before it.
std::vector<store::Trial> skip_ineffective(const spec::Sweep& sweep,
                                           const std::vector<store::OpenedStage>& stages, std::size_t number,
                                           std::vector<store::Trial> outcomes);

}  // namespace trawl::plan
