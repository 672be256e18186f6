// One run of a job: claims the work queue and goes through it, a trial at a time.
#pragma once

#include "common/records/job_folder.h"

namespace trawl::runner {

// `elapsed` is how many seconds of the job's walltime went by before the runner started.
void run_attempt(const JobFolder& folder, double elapsed);

}  // namespace trawl::runner
