#include "worker/train/latencies.h"

#include <algorithm>
#include <numeric>

namespace trawl::worker {

void Latencies::add(double seconds) {
  // Ranking more would take a visible share of the time between two reports.
  constexpr std::uint64_t kMostKept = 100'000;
  kept_.push_back(seconds);
  ++added_;
  // Rounding up drops the first step, the slowest by far, as soon as there is another.
  const std::uint64_t warm_up = (added_ + 4) / 5;
  while (kept_.size() > std::clamp<std::uint64_t>(added_ - warm_up, 1, kMostKept)) kept_.pop_front();
}

std::vector<double> Latencies::percentiles(const std::vector<int>& percents) const {
  if (kept_.empty()) return {};
  std::vector<double> ranked(kept_.begin(), kept_.end());
  std::vector<double> found;
  for (const int percent : percents) {
    const auto nth = ranked.begin() + (std::ssize(ranked) * percent + 99) / 100 - 1;
    std::nth_element(ranked.begin(), nth, ranked.end());
    found.push_back(*nth);
  }
  return found;
}

double Latencies::mean() const {
  return kept_.empty() ? 0 : std::reduce(kept_.begin(), kept_.end()) / static_cast<double>(kept_.size());
}

}  // namespace trawl::worker
