// What a runner must know of a stage to race, skip and measure again by itself.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/snapshot.h"
#include "orchestrator/store/trials.h"

namespace trawl::control {

TrialOrder order_for(const spec::Site& site, const store::JobPlanned& job, const TrialConfig& config,
                     const std::string& id, double timeout);

// For those trials of one stage.
StageRules rules_for(const plan::Context& context, const store::Database& database,
                     const store::JobPlanned& job, const store::AssignedWork& work);

}  // namespace trawl::control
