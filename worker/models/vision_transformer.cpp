#include "worker/models/vision_transformer.h"

#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include "worker/models/transformer.h"

namespace trawl::worker {
namespace {

class VisionTransformer : public Model {
 public:
  explicit VisionTransformer(const Blueprint& blueprint) {
    const std::int64_t width = blueprint.architecture.width;
    const std::int64_t patch = blueprint.architecture.patch_size;
    const std::vector<std::int64_t>& shape = blueprint.data.input.shape;
    const Transformer::Options options{.positions = 1 + (shape[1] / patch) * (shape[2] / patch),
                                       .epsilon = 1e-6};
    class_token_ = register_parameter("class_token", at::zeros({1, 1, width}));
    patches_ = register_module(
        "patches", torch::nn::Conv2d(torch::nn::Conv2dOptions(shape[0], width, patch).stride(patch)));
    encoder_ = register_module("encoder", std::make_shared<Transformer>(blueprint, options));
    classifier_ = register_module("classifier", torch::nn::Linear(width, blueprint.outputs()));
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    const at::Tensor patches = patches_(inputs).flatten(2).transpose(1, 2);
    const at::Tensor tokens = at::cat({class_token_.expand({inputs.size(0), -1, -1}), patches}, 1);
    return classifier_(encoder_->forward(tokens).select(1, 0));
  }

  double learning_rate() const override { return 0.003; }

 private:
  at::Tensor class_token_;
  torch::nn::Conv2d patches_{nullptr};
  std::shared_ptr<Transformer> encoder_;
  torch::nn::Linear classifier_{nullptr};
};

}  // namespace

std::shared_ptr<Model> make_vision_transformer(const Blueprint& blueprint) {
  return std::make_shared<VisionTransformer>(blueprint);
}

}  // namespace trawl::worker
