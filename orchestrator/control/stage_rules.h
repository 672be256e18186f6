// What a runner must know of a stage to race, skip and measure again by itself.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/trials.h"

namespace trawl::control {

TrialOrder order_for(const spec::Site& site, const store::JobPlanned& job, const TrialConfig& config,
                     const std::string& id, double timeout);

// `finished` are the stage's results so far.
StageRules rules_for(const spec::Site& site, const store::JobPlanned& job, const spec::Stage& stage,
                     const std::vector<store::Trial>& finished);

}  // namespace trawl::control
