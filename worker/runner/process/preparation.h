// Runs a program that prepares for trials, such as tar or a workload's set-up lines.
#pragma once

#include <functional>
#include <optional>

#include "common/os/subprocess.h"

namespace trawl::runner {

struct PreparationOutcome {
  // Nothing if it was cut short.
  std::optional<ExitStatus> status;
  Strings last_lines;
};

// It prints to `log`, and leaves no process behind. `keep_going` is asked several times a second.
PreparationOutcome run_preparation(const Command& command, const File& log,
                                   const std::function<bool()>& keep_going);

}  // namespace trawl::runner
