#pragma once

#include <chrono>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "worker/train/settings.h"

namespace trawl::worker {

// PyTorch's own. It is the runner that notices a rank that hangs.
inline constexpr std::chrono::minutes kPatienceWithRanks{30};

// The table through which ranks learn each other's addresses. Rank 0 serves it at MASTER_ADDR.
c10::intrusive_ptr<c10d::Store> open_rendezvous(const Placement& placement);

}  // namespace trawl::worker
