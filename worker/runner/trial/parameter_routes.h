// How a trial's parameters get to its program: by a placeholder, by the reporter, or through $TRAWL_PARAMS.
#pragma once

#include "common/records/job_folder.h"
#include "common/records/runner_records.h"

namespace trawl::runner {

TrialSetup setup_of(const WorkItem& work, const TrialOrder& trial);

// The parameters that the reporter is to set on the program's loader.
Strings knobs_of(const WorkItem& work, const TrialOrder& trial);
// The switches that the reporter is to apply, with their values.
Json switches_of(const WorkItem& work, const TrialOrder& trial);

// Records in the result whether the program opened $TRAWL_PARAMS, and which parameters never reached it.
void record_routes(TrialEnded& result, const WorkItem& work, const TrialOrder& trial, bool read_params);

}  // namespace trawl::runner
