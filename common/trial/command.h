// The command of a trial. The runner starts it, and the advice prints it.
#pragma once

#include "common/trial/launch_rules.h"
#include "common/trial/trial.h"

namespace trawl {

// The workload with every variant that applies to the trial, and the trial's own variables and launcher. Its
// command and variables still have their placeholders.
Variant variant_for(const Strings& command, const LaunchRules& rules, const TrialConfig& config);

// For all placeholders but those that name a trial's own id and folders.
Json placeholder_values(const TrialConfig& config, Mode mode);

}  // namespace trawl
