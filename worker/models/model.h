#pragma once

#include <torch/nn/module.h>

#include <memory>
#include <string_view>

#include "worker/data/dataset.h"

namespace trawl::worker {

class Model : public torch::nn::Module {
 public:
  // Maps a batch of samples to a score per class.
  virtual at::Tensor forward(const at::Tensor& inputs) = 0;

  // A rate at which SGD with momentum is stable from the first step, for batches of 64 and up.
  virtual double learning_rate() const { return 0.01; }
};

// `name` is one of builtin::kModels. The first and last layers are sized for `data`.
std::shared_ptr<Model> make_model(std::string_view name, const DatasetInfo& data);

}  // namespace trawl::worker
