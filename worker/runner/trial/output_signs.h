// What a program's output shows about how it ended, or how it could be measured.
#pragma once

#include <optional>

#include "common/text/text.h"

namespace trawl::runner {

// The exception or abort that ended the program, if that was for lack of memory.
std::optional<std::string> final_memory_error(const Strings& log);
bool ends_for_lack_of_gpu(const Strings& log);

// Such as "step 20, loss 0.3".
bool looks_like_training(const std::string& line);
// An entry for workload.metrics that reads a rate from those lines: `samples_per_s: "{} img/s"`.
std::optional<std::string> suggest_rate_pattern(const Strings& log);

// Colours and cursor movements would come between a figure and its label.
void remove_terminal_controls(std::string& line);
// Without those. A progress bar's updates are lines too, and very long lines are cut.
Strings printed_lines(std::string output);

}  // namespace trawl::runner
