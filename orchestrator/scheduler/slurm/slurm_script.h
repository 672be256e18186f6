// Reading and changing the #SBATCH lines of a user's job script.
#pragma once

#include "orchestrator/scheduler/traits/job_request.h"

namespace trawl::scheduler {

const ScriptSyntax& slurm_script_syntax();

}  // namespace trawl::scheduler
