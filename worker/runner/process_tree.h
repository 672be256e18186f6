// The processes of the current trial: every descendant of the runner.
#pragma once

#include <cstdint>
#include <optional>

namespace trawl::runner {

// Orphans become the runner's children, so a process that leaves its group or session is still found.
void adopt_orphans();
// Kills what a trial left behind, which would otherwise slow the next one or hold its GPU.
void kill_descendants();

// The memory that they use, if it is above the limit. File cache is not counted, and shared pages count once.
std::optional<std::int64_t> memory_above(std::int64_t limit);
// How many processes the kernel has killed for lack of memory, in any cgroup of this host.
std::int64_t kernel_oom_kills();

}  // namespace trawl::runner
