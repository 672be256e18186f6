#include "worker/train/loss.h"

#include <stdexcept>
#include <vector>

namespace trawl::worker {

at::Tensor loss_of(const at::Tensor& scores, const at::Tensor& targets, int classes) {
  if (classes == 0 && scores.sizes() == targets.sizes())
    return at::huber_loss(scores.to(at::kFloat), targets);
  // Spare classes do no harm: a model for ImageNet can train on ten.
  if (classes > 0 && scores.dim() == targets.dim() + 1 && scores.size(-1) >= classes &&
      scores.sizes().slice(0, targets.dim()) == targets.sizes()) {
    return at::cross_entropy_loss(scores.flatten(0, -2).to(at::kFloat), targets.flatten());
  }
  std::vector<std::int64_t> needed = targets.sizes().vec();
  if (classes > 0) needed.push_back(classes);
  throw std::runtime_error(c10::str("the model returns scores of shape ", scores.sizes(),
                                    ", but this data set needs ", at::IntArrayRef(needed),
                                    "; export it with as many outputs"));
}

}  // namespace trawl::worker
