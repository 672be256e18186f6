#pragma once

namespace trawl::worker {

// Makes the process keep the memory that it frees. By default glibc hands large blocks back to the kernel, so
// that every step on a CPU pays again for the page faults of its tensors.
void keep_freed_memory();

}  // namespace trawl::worker
