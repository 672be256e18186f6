#include "worker/models/mlp.h"

#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <string>
#include <utility>

namespace trawl::worker {
namespace {

class Mlp : public Model {
 public:
  Mlp(const std::vector<int>& hidden_widths, const DatasetInfo& data)
      : inputs_(static_cast<std::int64_t>(data.shape.floats())) {
    std::int64_t width = inputs_;
    for (const int next : hidden_widths) {
      hidden_.push_back(register_module("hidden" + std::to_string(hidden_.size()),
                                        torch::nn::Linear(std::exchange(width, next), next)));
    }
    output_ = register_module("output", torch::nn::Linear(width, data.classes));
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    at::Tensor features = inputs.flatten(1);
    for (torch::nn::Linear& layer : hidden_) features = layer(features).relu_();
    return output_(features);
  }

  // With no normalising layers, a step's effect grows with the number of inputs.
  double learning_rate() const override {
    constexpr double kMostInputsAtFullRate = 4096;
    return Model::learning_rate() * std::min(1.0, kMostInputsAtFullRate / static_cast<double>(inputs_));
  }

 private:
  std::int64_t inputs_;
  std::vector<torch::nn::Linear> hidden_;
  torch::nn::Linear output_{nullptr};
};

}  // namespace

std::shared_ptr<Model> make_mlp(const std::vector<int>& hidden_widths, const DatasetInfo& data) {
  return std::make_shared<Mlp>(hidden_widths, data);
}

}  // namespace trawl::worker
