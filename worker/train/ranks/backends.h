// The libraries that carry the sums. Each is compiled in only where the build finds it.
#pragma once

#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

std::unique_ptr<Communicator> join_by_gloo(const Placement& placement);
std::unique_ptr<Communicator> join_by_mpi(const Placement& placement);
std::unique_ptr<Communicator> join_by_nccl(const Placement& placement);

}  // namespace trawl::worker
