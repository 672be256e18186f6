// Reading and changing the #PBS lines of a user's job script.
#pragma once

#include "orchestrator/scheduler/traits/job_request.h"

namespace trawl::scheduler {

const ScriptSyntax& pbs_script_syntax();

}  // namespace trawl::scheduler
