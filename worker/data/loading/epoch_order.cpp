#include "worker/data/loading/epoch_order.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "worker/data/loading/random.h"

namespace trawl::worker::data {

EpochOrder::EpochOrder(std::uint64_t samples, std::uint64_t seed, bool shuffled)
    : samples_(samples),
      seed_(seed),
      shuffled_(shuffled),
      // Narrower halves than two bits shuffle unevenly.
      half_bits_(std::max(2, (static_cast<int>(std::bit_width(samples - 1)) + 1) / 2)) {}

std::uint64_t EpochOrder::sample_at(std::uint64_t position) const {
  if (!shuffled_) return position % samples_;
  constexpr int kRounds = 4;
  const std::uint64_t key = hash_at(seed_, position / samples_);
  const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
  std::uint64_t index = position % samples_;
  // A Feistel network permutes a power of four; applying it until the result is in range permutes the range.
  do {
    std::uint64_t left = index >> half_bits_;
    std::uint64_t right = index & mask;
    for (int round = 0; round < kRounds; ++round) {
      left = std::exchange(right, left ^ (hash_at(key, right * kRounds + round) & mask));
    }
    index = (left << half_bits_) | right;
  } while (index >= samples_);
  return index;
}

}  // namespace trawl::worker::data
