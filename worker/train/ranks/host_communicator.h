#pragma once

#include <functional>

#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

// Runs a blocking allreduce on a thread of its own, one sum after another, so that each can be timed. The
// library is left when `allreduce` is destroyed.
std::unique_ptr<Communicator> make_host_communicator(std::function<void(const at::Tensor&)> allreduce);

}  // namespace trawl::worker
