// Keeps a trial from changing the user's files (docs/guides/protection.md). The command runs as a child of
// `trawl-runner --protect=POLICY`, which uses the best means that its node offers.
#pragma once

#include "worker/runner/protection/policy.h"

namespace trawl::protection {

// Completes the policy from the command's environment. `own_folders` are the trial's on this node, the first
// of which is on the node's own disk. Throws Failure if the program is missing.
Command protected_command(Command command, Policy policy, const Strings& own_folders);

// Ends this process as the command ends. Throws Failure if the node offers no protection.
[[noreturn]] void run_protected(const std::string& policy, const Strings& command);

}  // namespace trawl::protection
