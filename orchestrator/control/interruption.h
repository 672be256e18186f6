// Ctrl-C, a lost terminal and `kill`, which must never leave a sweep with nothing to carry it on.
#pragma once

namespace trawl::control {

// As shells report SIGINT.
inline constexpr int kInterruptedStatus = 130;

// Until a sweep is stored, an interruption ends the process, and says that nothing was submitted.
void exit_on_interruption();
// From here on an interruption is only noted, and the caller must hand the sweep over before it returns.
void defer_interruptions();
bool was_interrupted();

}  // namespace trawl::control
