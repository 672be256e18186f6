// The protected command's own process, as a child of the one that protects it.
#pragma once

#include <functional>

#include "common/os/subprocess.h"

namespace trawl::protection {

// The child leads a process group, to which this process passes on the signals that end a trial. It runs
// `prepare` first, which may throw. It dies with this process, and dumps no core into the user's folder.
pid_t start_command(Strings arguments, const std::function<void()>& prepare);

// The last lines that the command has printed. None if they go to a launcher, and not straight to the log.
Strings end_of_log();
std::int64_t size_of_log();

// Ends this process as that one ended.
[[noreturn]] void end_like(const ExitStatus& status);

// Whether `attempt` returns true in a child process, where it can leave no trace.
bool works_in_child(const std::function<bool()>& attempt);

}  // namespace trawl::protection
