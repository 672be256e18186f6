#pragma once

#include <torch/nn/module.h>

#include <memory>

#include "worker/data/loading/sample.h"
#include "worker/models/architecture.h"

namespace trawl::worker {

// The built-in models register their parameters in the order of their PyTorch counterparts.
class Model : public torch::nn::Module {
 public:
  // Maps a batch to a score per class, or to the predicted values. Text has scores at every position.
  virtual at::Tensor forward(const at::Tensor& inputs) = 0;

  // A rate at which SGD with momentum is stable from the first step, for batches of 64 and up.
  virtual double learning_rate() const { return 0.01; }
};

// The first and last layers are sized for `data`, which must have passed check_fit.
struct Blueprint {
  Architecture architecture;
  data::DatasetInfo data;
  bool fused_attention = false;

  std::int64_t outputs() const {
    return data.classes > 0 ? data.classes : static_cast<std::int64_t>(data.target.elements());
  }
};

std::shared_ptr<Model> make_model(const Blueprint& blueprint, c10::Device device);

}  // namespace trawl::worker
