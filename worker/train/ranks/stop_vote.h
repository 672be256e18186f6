// Ranks that stopped at different steps would wait for each other for ever, and each sees the stop file at
// its own time, or on another node never. So they vote, a few times a second, at steps that they have agreed
// on.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

class StopVote {
 public:
  StopVote(Communicator& communicator, int ranks) : communicator_(communicator), ranks_(ranks) {}

  // Once a step. `own` is RunnerLink::stop_step().
  void hold_if_due(std::uint64_t steps_taken, std::uint64_t own);
  // The same on every rank.
  std::uint64_t stop_step() const { return agreed_; }

 private:
  Communicator& communicator_;
  int ranks_;
  std::uint64_t agreed_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t next_vote_ = 0;
  double steps_between_votes_ = 0;
  std::chrono::steady_clock::time_point last_vote_ = std::chrono::steady_clock::now();
};

}  // namespace trawl::worker
