// The protection that only refuses, for a node that allows no tracing. It needs Landlock, from Linux 5.13.
#pragma once

#include "worker/runner/protection/policy.h"

namespace trawl::protection {

bool has_landlock();

// Returns when the command has ended.
ExitStatus run_under_landlock(Strings command, const Policy& policy);

}  // namespace trawl::protection
