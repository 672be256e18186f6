// What `plan` says of the job script that a sweep begins from.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::output {

// Null, and empty, for a sweep that has none.
Json job_script_json(const spec::Sweep& sweep);
std::string describe_job_script(const spec::Sweep& sweep);

}  // namespace trawl::output
