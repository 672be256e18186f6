// The options of sbatch, and what becomes of each in a sweep.
#pragma once

#include "orchestrator/scheduler/directives.h"

namespace trawl::scheduler {

const DirectiveSyntax& sbatch_syntax();

}  // namespace trawl::scheduler
