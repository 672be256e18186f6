// The protection that diverts: a seccomp filter stops each process of the trial at any system call that names
// a file, and this process, as their tracer, changes the call. It needs Linux 4.17, and neither root nor
// namespaces.
#pragma once

#include "worker/runner/protection/policy.h"

namespace trawl::protection {

// Whether this node lets a user trace their own child, and filter its calls.
bool can_trace();
// Whether this process already runs under such a tracer.
bool is_traced();

// Returns when the command has ended. All that it started is killed when this process ends.
ExitStatus run_traced(const Strings& command, const Policy& policy);

}  // namespace trawl::protection
