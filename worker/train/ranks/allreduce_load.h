// The work of mode `allreduce`: sums of one size, and nothing else.
#pragma once

#include <cstdint>
#include <memory>

#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

class AllreduceLoad {
 public:
  AllreduceLoad(const Settings& settings, Communicator& communicator);
  ~AllreduceLoad();

  std::int64_t bytes_per_step() const;
  // Starts a step's sums. The caller ends the round.
  void start_step();
  // Sums numbers that differ by rank and by place, and throws unless every element is right.
  void verify();

 private:
  Communicator& communicator_;
  Placement placement_;
  std::unique_ptr<at::Tensor> message_;
  std::int64_t sums_per_step_;
};

}  // namespace trawl::worker
