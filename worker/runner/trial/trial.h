// Runs one trial and watches it to its end.
#pragma once

#include <optional>

#include "common/records/runner_records.h"
#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

// Nothing if the job's end interrupted it: such a trial has no result, and runs again. Throws Failure if it
// cannot be set up.
std::optional<TrialEnded> run_trial(const TrialSetting& setting);

}  // namespace trawl::runner
