// How a job script that trawl writes starts several ranks, as the runner did in the trials.
#pragma once

#include "common/trial/launch_rules.h"
#include "common/trial/settings.h"

namespace trawl::scheduler {

// Shell text that goes before the program's command.
std::string rank_launch(const std::string& launcher, const RankRules& rules, const Resources& resources);

}  // namespace trawl::scheduler
