#include "worker/train/sgd.h"

#include <utility>

namespace trawl::worker {

Sgd::Sgd(std::vector<at::Tensor> parameters, double learning_rate)
    : parameters_(std::move(parameters)), learning_rate_(learning_rate) {
  for (const at::Tensor& parameter : parameters_) velocities_.push_back(at::zeros_like(parameter));
}

std::vector<at::Tensor> Sgd::take_gradients() {
  std::vector<at::Tensor> gradients;
  gradients.reserve(parameters_.size());
  for (at::Tensor& parameter : parameters_) gradients.push_back(std::exchange(parameter.mutable_grad(), {}));
  return gradients;
}

void Sgd::step(at::TensorList gradients) {
  constexpr double kMomentum = 0.9;
  constexpr double kWeightDecay = 1e-4;
  const at::NoGradGuard no_grad;
  at::_foreach_add_(gradients, parameters_, kWeightDecay);
  at::_foreach_mul_(velocities_, kMomentum);
  at::_foreach_add_(velocities_, gradients);
  at::_foreach_add_(parameters_, velocities_, -learning_rate_);
}

}  // namespace trawl::worker
