#pragma once

#include <ATen/ATen.h>

#include <vector>

namespace trawl::worker {

// SGD with momentum and weight decay. torch::optim updates one tensor at a time; this updates all together,
// as Python's optimizer does on a GPU, where launching the kernels would otherwise take most of the time.
class Sgd {
 public:
  Sgd(std::vector<at::Tensor> parameters, double learning_rate);

  // Moves the gradients out of the parameters, so the next backward pass starts afresh.
  std::vector<at::Tensor> take_gradients();
  // Overwrites `gradients`.
  void step(at::TensorList gradients);

 private:
  std::vector<at::Tensor> parameters_;
  std::vector<at::Tensor> velocities_;
  double learning_rate_;
};

}  // namespace trawl::worker
