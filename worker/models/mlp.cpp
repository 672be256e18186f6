#include "worker/models/mlp.h"

#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "worker/models/squash.h"

namespace trawl::worker {
namespace {

class Mlp : public Model {
 public:
  explicit Mlp(const Blueprint& blueprint)
      : inputs_(static_cast<std::int64_t>(blueprint.data.input.elements())),
        squashes_(blueprint.data.kind == data::SampleKind::kSequence) {
    std::vector<int> hidden_widths(blueprint.architecture.layers, blueprint.architecture.width);
    if (hidden_widths.size() > 1) hidden_widths.back() = (hidden_widths.back() + 1) / 2;
    std::int64_t width = inputs_;
    for (const int next : hidden_widths) {
      hidden_.push_back(register_module("hidden" + std::to_string(hidden_.size()),
                                        torch::nn::Linear(std::exchange(width, next), next)));
    }
    output_ = register_module("output", torch::nn::Linear(width, blueprint.outputs()));
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    at::Tensor features = (squashes_ ? squash(inputs) : inputs).flatten(1);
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
  bool squashes_;
  std::vector<torch::nn::Linear> hidden_;
  torch::nn::Linear output_{nullptr};
};

}  // namespace

std::shared_ptr<Model> make_mlp(const Blueprint& blueprint) { return std::make_shared<Mlp>(blueprint); }

}  // namespace trawl::worker
