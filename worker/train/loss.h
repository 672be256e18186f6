#pragma once

#include <ATen/ATen.h>

namespace trawl::worker {

// The mean cross-entropy, or with no classes the mean Huber loss, which targets of any scale cannot make
// diverge. Throws if the scores have the wrong shape, as those of a user's model may.
at::Tensor loss_of(const at::Tensor& scores, const at::Tensor& targets, int classes);

}  // namespace trawl::worker
