// The order in which samples are read: epoch after epoch, each a pass over the whole data set.
#pragma once

#include <cstdint>

namespace trawl::worker::data {

// Computes each epoch's shuffle instead of storing it, so threads share no state, and a batch may span any
// number of epochs.
class EpochOrder {
 public:
  EpochOrder(std::uint64_t samples, std::uint64_t seed, bool shuffled = true);

  // `position` counts samples from the start of the run.
  std::uint64_t sample_at(std::uint64_t position) const;

 private:
  std::uint64_t samples_;
  std::uint64_t seed_;
  bool shuffled_;
  int half_bits_;
};

}  // namespace trawl::worker::data
