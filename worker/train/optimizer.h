// torch::optim updates one tensor at a time. These update all together, as Python's optimizers do on a GPU,
// where launching the kernels would otherwise take most of the time.
#pragma once

#include <ATen/ATen.h>

#include <memory>
#include <string_view>
#include <vector>

namespace trawl::worker {

struct OptimizerOptions {
  // One of builtin::kOptimizers.
  std::string_view name;
  double learning_rate = 0;
  // One kernel for the whole update, instead of one for each of its operations.
  bool fused = false;
};

class Optimizer {
 public:
  Optimizer(std::vector<at::Tensor> parameters, const OptimizerOptions& options);

  // Of the parameters that took part in the backward pass.
  std::vector<at::Tensor> gradients() const;
  // May overwrite the gradients. Nothing changes if `overflowed` is defined and holds 1; unless the update is
  // fused, the host waits for the device to learn that.
  void step(const at::Tensor& overflowed);
  // The next backward pass then writes its gradients instead of adding them.
  void free_gradients();
  // Keeps them at their addresses.
  void zero_gradients();

 private:
  // The items of `tensors` whose parameter has a gradient.
  std::vector<at::Tensor> in_use(const std::vector<at::Tensor>& tensors) const;
  void step_sgd(const at::Tensor& overflowed);
  void step_adamw(const at::Tensor& overflowed);

  std::vector<at::Tensor> parameters_;
  bool is_adamw_;
  bool fused_;
  double learning_rate_;
  // Running sums or means of the gradients, and for AdamW of their squares.
  std::vector<at::Tensor> momenta_;
  std::vector<at::Tensor> squares_;
  // A fused update counts on the device, so that a CUDA graph can replay it.
  at::Tensor steps_on_device_;
  double steps_ = 0;
};

}  // namespace trawl::worker
