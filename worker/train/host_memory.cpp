#include "worker/train/host_memory.h"

#include <malloc.h>

namespace trawl::worker {

void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

}  // namespace trawl::worker
