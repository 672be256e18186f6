// How the ranks of a trial add up their tensors. Every rank must make the same calls, in the same order.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "worker/train/settings.h"

namespace at {
class Tensor;
}

namespace trawl::worker {

// One allreduce. Its time includes the wait for the last rank to join it.
struct Transfer {
  std::int64_t bytes = 0;
  double seconds = 0;
};

// An exchange failed, as a rule because another rank has; that rank's own error says why.
struct PeerLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Communicator {
 public:
  virtual ~Communicator() = default;

  // Starts to replace a contiguous tensor with its sum over the ranks, beside the work that follows.
  virtual void start_sum(const at::Tensor& tensor) = 0;
  // Makes the work that follows wait for the sums that have been started, which form a round. On a GPU the
  // host itself does not wait.
  virtual void end_round() = 0;
  // The transfers of the oldest round that has not been taken; none if the device cannot time them.
  virtual std::vector<Transfer> take_round() = 0;

  // For the ranks' own agreements. It blocks, and is part of no round.
  virtual std::vector<double> sum_numbers(std::vector<double> numbers) = 0;
};

// A rank that fails must not take its leave: that can wait for ever for the others, or make them fail before
// this rank has reported the cause.
struct LeaveUnlessFailing {
  void operator()(Communicator* communicator) const {
    if (std::uncaught_exceptions() == 0) delete communicator;
  }
};
using Membership = std::unique_ptr<Communicator, LeaveUnlessFailing>;

// Those of builtin::kBackends that this build has.
std::vector<std::string_view> built_backends();

// Waits for the other ranks.
Membership join_ranks(std::string_view backend, const Placement& placement);

}  // namespace trawl::worker
