#include "worker/train/ranks/allreduce_load.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <stdexcept>

#include "worker/train/streams.h"

namespace trawl::worker {
namespace {

// Small messages go back to back, so that a step's own cost is spread thin. nccl-tests times 20 at once.
constexpr std::int64_t kMostSumsPerStep = 20;
constexpr std::int64_t kEnoughBytesPerStep = 64 << 20;

// A prime, so that a block that lands in the wrong place shows. Sums of such small numbers are exact.
constexpr std::int64_t kPatternPeriod = 251;
constexpr std::int64_t kPatternLength = kPatternPeriod * 4096;

at::Tensor pattern_period_of(int rank) {
  return ((at::arange(kPatternPeriod) * (rank + 1) + rank).remainder(kPatternPeriod) + 1).to(at::kFloat);
}

}  // namespace

AllreduceLoad::AllreduceLoad(const Settings& settings, Communicator& communicator)
    : communicator_(communicator),
      placement_(settings.placement),
      message_(std::make_unique<at::Tensor>(
          at::empty({settings.message_size / std::int64_t{sizeof(float)}},
                    at::TensorOptions(device_of(settings.has_gpu())).dtype(at::kFloat)))),
      sums_per_step_(
          std::clamp<std::int64_t>(kEnoughBytesPerStep / settings.message_size, 1, kMostSumsPerStep)) {
  verify();
}

AllreduceLoad::~AllreduceLoad() = default;

std::int64_t AllreduceLoad::bytes_per_step() const {
  return sums_per_step_ * static_cast<std::int64_t>(message_->nbytes());
}

void AllreduceLoad::start_step() {
  for (std::int64_t sum = 0; sum < sums_per_step_; ++sum) communicator_.start_sum(*message_);
}

void AllreduceLoad::verify() {
  const auto repeated = [&](const at::Tensor& period) {
    return period.repeat({kPatternLength / kPatternPeriod}).to(message_->device());
  };
  const std::vector<at::Tensor> parts = message_->split(kPatternLength);
  const at::Tensor own = repeated(pattern_period_of(placement_.rank));
  for (const at::Tensor& part : parts) part.copy_(own.narrow(0, 0, part.numel()));
  communicator_.start_sum(*message_);
  communicator_.end_round();
  communicator_.take_round();

  at::Tensor expected = pattern_period_of(0);
  for (int rank = 1; rank < placement_.ranks; ++rank) expected += pattern_period_of(rank);
  expected = repeated(expected);
  std::int64_t wrong = 0;
  for (const at::Tensor& part : parts) {
    wrong += part.ne(expected.narrow(0, 0, part.numel())).sum().item<std::int64_t>();
  }
  if (wrong > 0) {
    throw std::runtime_error("allreduce gave wrong sums for " + std::to_string(wrong) + " of " +
                             std::to_string(message_->numel()) +
                             " numbers; do not train with these settings");
  }
  // Anything else would grow to infinity, sum after sum.
  message_->zero_();
}

}  // namespace trawl::worker
