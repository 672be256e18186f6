// Programs that have other processes do their work, out of the tracer's sight.
#pragma once

#include <functional>

#include "worker/runner/protection/policy.h"

namespace trawl::protection {

// How the refusal of such a command begins.
inline constexpr std::string_view kMayNotSubmit = "a trial may not submit or change jobs";

// Those that a trial may not run, and those whose tasks must each be protected afresh.
const Strings& forbidden_programs();
const Strings& launcher_programs();
bool is_launcher(const std::string& name);

// `name` is the program's, without its folder. Throws Refusal if a trial may not run this command.
void check_command(const std::string& name, const Strings& arguments, const Environment& environment);

// A launcher's arguments, changed so that each task runs under the policy. Throws Refusal if that cannot be
// done.
Strings protect_tasks(const std::string& name, const Strings& arguments, const Policy& policy,
                      const std::function<bool(const std::string&)>& is_program);

}  // namespace trawl::protection
