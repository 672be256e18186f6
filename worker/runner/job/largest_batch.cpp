#include "worker/runner/job/largest_batch.h"

#include <algorithm>
#include <bit>

namespace trawl::runner {
namespace {

constexpr std::int64_t kLargestBatchTried = 1 << 20;
// Each try costs a start-up, and sizes that are multiples of a power of two suit GPUs best.
constexpr std::uint64_t kSizesPerDoubling = 32;

}  // namespace

std::optional<std::int64_t> LargestBatch::next_to_try() const {
  const std::int64_t low = largest();
  if (!too_large_) {
    if (low >= kLargestBatchTried) return std::nullopt;
    return low == 0 ? guess_ : std::min(2 * low, kLargestBatchTried);
  }
  const auto unit = std::max<std::int64_t>(
      1, static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(low)) / kSizesPerDoubling));
  const std::int64_t middle = (low + *too_large_) / 2 / unit * unit;
  return middle > low ? std::optional(middle) : std::nullopt;
}

void LargestBatch::learn(std::int64_t size, bool fits) {
  if (fits) {
    fitting_.insert(size);
    return;
  }
  too_large_ = size;
  fitting_.erase(fitting_.lower_bound(size), fitting_.end());
}

}  // namespace trawl::runner
