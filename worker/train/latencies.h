#pragma once

#include <cstdint>
#include <deque>
#include <vector>

namespace trawl::worker {

// The latencies of a run's steps, less its warm-up, which is taken to be the first fifth.
class Latencies {
 public:
  void add(double seconds);
  // For each of `percents`, the least latency that so many percent of the steps stayed within.
  // Empty before the first step.
  std::vector<double> percentiles(const std::vector<int>& percents) const;
  // Zero before the first step.
  double mean() const;

 private:
  std::deque<double> kept_;
  std::uint64_t added_ = 0;
};

}  // namespace trawl::worker
