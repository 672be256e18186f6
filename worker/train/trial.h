#pragma once

#include "worker/train/runner_link.h"
#include "worker/train/settings.h"

namespace trawl::worker {

// Takes steps in the trial's mode, and reports them, until the runner's stop or the profile's end.
void run_trial(const Settings& settings, RunnerLink& runner);

}  // namespace trawl::worker
