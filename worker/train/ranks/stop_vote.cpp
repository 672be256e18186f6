#include "worker/train/ranks/stop_vote.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace trawl::worker {
namespace {

// Half of the runner's lead, so that the stop is agreed before it is due.
constexpr double kSecondsBetweenVotes = 0.2;
// Sums of smaller numbers are exact.
constexpr std::uint64_t kFarthestStop = std::uint64_t{1} << 36;

}  // namespace

void StopVote::hold_if_due(std::uint64_t steps_taken, std::uint64_t own) {
  if (steps_taken < next_vote_) return;
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> elapsed = now - std::exchange(last_vote_, now);
  const double growth = std::min(2.0, kSecondsBetweenVotes / elapsed.count());
  const double proposal = std::max(1.0, std::floor(steps_between_votes_ * growth));
  const bool knows = own < kFarthestStop;

  const std::vector<double> sums =
      communicator_.sum_numbers({proposal, knows ? 1.0 : 0.0, knows ? static_cast<double>(own) : 0.0});
  steps_between_votes_ = std::floor(sums[0] / ranks_);
  next_vote_ = steps_taken + static_cast<std::uint64_t>(steps_between_votes_);
  if (sums[1] > 0) agreed_ = static_cast<std::uint64_t>(sums[2] / sums[1]);
}

}  // namespace trawl::worker
