#include "worker/train/optimizer.h"

#include <cmath>
#include <utility>

#include "worker/base/torch_compat.h"

namespace trawl::worker {

Optimizer::Optimizer(std::vector<at::Tensor> parameters, const OptimizerOptions& options)
    : parameters_(std::move(parameters)),
      is_adamw_(options.name == "adamw"),
      fused_(options.fused),
      learning_rate_(options.learning_rate),
      steps_on_device_(at::zeros({}, at::TensorOptions(parameters_.front().device()).dtype(at::kFloat))) {
  for (const at::Tensor& parameter : parameters_) {
    momenta_.push_back(at::zeros_like(parameter));
    if (is_adamw_) squares_.push_back(at::zeros_like(parameter));
  }
}

std::vector<at::Tensor> Optimizer::in_use(const std::vector<at::Tensor>& tensors) const {
  std::vector<at::Tensor> used;
  used.reserve(tensors.size());
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (parameters_[index].grad().defined()) used.push_back(tensors[index]);
  }
  return used;
}

std::vector<at::Tensor> Optimizer::gradients() const {
  std::vector<at::Tensor> tensors = in_use(parameters_);
  for (at::Tensor& tensor : tensors) tensor = at::Tensor(tensor.grad());
  return tensors;
}

void Optimizer::step(const at::Tensor& overflowed) {
  if (!fused_ && overflowed.defined() && overflowed.item<float>() != 0) return;
  const at::NoGradGuard no_grad;
  if (is_adamw_) {
    step_adamw(overflowed);
  } else {
    step_sgd(overflowed);
  }
}

void Optimizer::step_sgd(const at::Tensor& overflowed) {
  const compat::SgdRule rule{.rate = learning_rate_, .momentum = 0.9, .weight_decay = 1e-4};
  const std::vector<at::Tensor> weights = in_use(parameters_);
  const std::vector<at::Tensor> slopes = gradients();
  const std::vector<at::Tensor> momenta = in_use(momenta_);
  if (fused_) return compat::fused_sgd(weights, slopes, momenta, rule, overflowed);
  at::_foreach_add_(slopes, weights, rule.weight_decay);
  at::_foreach_mul_(momenta, rule.momentum);
  at::_foreach_add_(momenta, slopes);
  at::_foreach_add_(weights, momenta, -rule.rate);
}

void Optimizer::step_adamw(const at::Tensor& overflowed) {
  const compat::AdamwRule rule{
      .rate = learning_rate_, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8, .weight_decay = 0.01};
  const std::vector<at::Tensor> weights = in_use(parameters_);
  const std::vector<at::Tensor> slopes = gradients();
  const std::vector<at::Tensor> momenta = in_use(momenta_);
  const std::vector<at::Tensor> squares = in_use(squares_);
  if (fused_) {
    steps_on_device_.add_(1);
    compat::fused_adamw(weights, slopes, momenta, squares, steps_on_device_, rule, overflowed);
    if (overflowed.defined()) steps_on_device_.sub_(overflowed);
    return;
  }
  ++steps_;
  at::_foreach_mul_(weights, 1 - rule.rate * rule.weight_decay);
  at::_foreach_mul_(momenta, rule.beta1);
  at::_foreach_add_(momenta, slopes, 1 - rule.beta1);
  at::_foreach_mul_(squares, rule.beta2);
  at::_foreach_addcmul_(squares, slopes, slopes, 1 - rule.beta2);
  // The correction of the squares' bias is folded into the two scalars, which saves a pass.
  const double correction = std::sqrt(1 - std::pow(rule.beta2, steps_));
  const std::vector<at::Tensor> deviations = at::_foreach_sqrt(squares);
  at::_foreach_add_(deviations, rule.epsilon * correction);
  at::_foreach_addcdiv_(weights, momenta, deviations,
                        -rule.rate * correction / (1 - std::pow(rule.beta1, steps_)));
}

void Optimizer::free_gradients() {
  for (at::Tensor& parameter : parameters_) parameter.mutable_grad().reset();
}

void Optimizer::zero_gradients() { at::_foreach_zero_(gradients()); }

}  // namespace trawl::worker
