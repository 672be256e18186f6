// Holds each trial of a sweep to the code that its other trials ran.
#pragma once

#include "common/records/code_snapshot.h"
#include "common/records/runner_records.h"
#include "worker/runner/startup/starter.h"
#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

// As Starter::run(). A trial whose code was edited while it ran is run again, and fails if that does not
// help.
std::optional<TrialEnded> run_on_same_code(const TrialSetting& setting, Starter& starter,
                                           CodeSnapshot& snapshot);

// Where a protected trial lists the code that it reads.
inline fs::path code_list_in(const fs::path& scratch) { return scratch / "code-list"; }

}  // namespace trawl::runner
