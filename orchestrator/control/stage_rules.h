// What a runner must know of a stage to race, skip and measure again by itself.
#pragma once

#include "orchestrator/plan/context.h"

namespace trawl::control {

TrialOrder order_for(const spec::Site& site, const store::JobPlanned& job, const store::TrialPlanned& trial);

// `finished` are the stage's results so far.
StageRules rules_for(const spec::Site& site, const store::JobPlanned& job, const spec::Stage& stage,
                     const std::vector<store::TrialOutcome>& finished);

}  // namespace trawl::control
