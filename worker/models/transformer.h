#pragma once

#include <torch/nn/module.h>
#include <torch/nn/modules/normalization.h>

#include <memory>
#include <vector>

#include "worker/models/model.h"

namespace trawl::worker {

class TransformerBlock;

// Learned positions, then blocks that normalise before attention and before a GELU network four times as
// wide, then a last normalisation. Maps batch, position, width to the same shape.
class Transformer : public torch::nn::Module {
 public:
  struct Options {
    std::int64_t positions = 0;
    bool causal = false;
    double epsilon = 1e-5;
  };

  Transformer(const Blueprint& blueprint, const Options& options);

  at::Tensor forward(const at::Tensor& inputs);

 private:
  at::Tensor positions_;
  std::vector<std::shared_ptr<TransformerBlock>> blocks_;
  torch::nn::LayerNorm norm_{nullptr};
};

}  // namespace trawl::worker
