// Finds the largest batch that fits, by doubling and then bisecting.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

namespace trawl::runner {

class LargestBatch {
 public:
  explicit LargestBatch(std::int64_t guess) : guess_(guess) {}

  // Nothing once the answer is known to within about 3%.
  std::optional<std::int64_t> next_to_try() const;
  // A size that once fitted may later turn out not to.
  void learn(std::int64_t size, bool fits);
  bool has_met_limit() const { return too_large_.has_value(); }
  // 0 if none has fitted.
  std::int64_t largest() const { return fitting_.empty() ? 0 : *fitting_.rbegin(); }

 private:
  std::int64_t guess_;
  std::set<std::int64_t> fitting_;
  std::optional<std::int64_t> too_large_;
};

}  // namespace trawl::runner
