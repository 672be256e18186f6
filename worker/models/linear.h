#pragma once

#include <torch/nn/modules/linear.h>

namespace trawl::worker {

// What Python's nn.Linear does. Unless its input has two dimensions, the C++ module adds the bias in a second
// pass.
inline at::Tensor project(const torch::nn::Linear& layer, const at::Tensor& inputs) {
  return at::linear(inputs, layer->weight, layer->bias);
}

}  // namespace trawl::worker
