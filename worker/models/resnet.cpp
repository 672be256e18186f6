#include "worker/models/resnet.h"

#include <torch/nn/functional/batchnorm.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/linear.h>

#include <span>
#include <string>
#include <vector>

namespace trawl::worker {
namespace {

constexpr int kBottleneckExpansion = 4;

struct ConvShape {
  int inputs;
  int outputs;
  int kernel;
  int stride;
};

class ConvNorm : public torch::nn::Module {
 public:
  explicit ConvNorm(const ConvShape& shape)
      : conv_(torch::nn::Conv2dOptions(shape.inputs, shape.outputs, shape.kernel)
                  .stride(shape.stride)
                  .padding(shape.kernel / 2)
                  .bias(false)),
        norm_(shape.outputs) {
    register_module("conv", conv_);
    register_module("norm", norm_);
    torch::nn::init::kaiming_normal_(conv_->weight, 0, torch::kFanOut, torch::kReLU);
  }

  // The module's own forward would launch a kernel to count its batches, which nothing reads.
  at::Tensor forward(const at::Tensor& inputs) {
    namespace functional = torch::nn::functional;
    return functional::batch_norm(
        conv_(inputs), norm_->running_mean, norm_->running_var,
        functional::BatchNormFuncOptions().weight(norm_->weight).bias(norm_->bias).training(is_training()));
  }

 private:
  torch::nn::Conv2d conv_;
  torch::nn::BatchNorm2d norm_;
};

std::vector<ConvShape> residual_branch(bool bottleneck, int inputs, int width, int stride) {
  if (!bottleneck) return {{inputs, width, 3, stride}, {width, width, 3, 1}};
  return {{inputs, width, 1, 1}, {width, width, 3, stride}, {width, width * kBottleneckExpansion, 1, 1}};
}

class ResidualBlock : public torch::nn::Module {
 public:
  ResidualBlock(const std::vector<ConvShape>& branch, int stride) {
    for (const ConvShape& shape : branch) {
      branch_.push_back(
          register_module("branch" + std::to_string(branch_.size()), std::make_shared<ConvNorm>(shape)));
    }
    const ConvShape projection{branch.front().inputs, branch.back().outputs, 1, stride};
    if (stride != 1 || projection.inputs != projection.outputs) {
      shortcut_ = register_module("shortcut", std::make_shared<ConvNorm>(projection));
    }
  }

  at::Tensor forward(const at::Tensor& inputs) {
    at::Tensor features = branch_.front()->forward(inputs);
    for (const auto& layer : std::span(branch_).subspan(1)) features = layer->forward(features.relu_());
    return features.add_(shortcut_ ? shortcut_->forward(inputs) : inputs).relu_();
  }

 private:
  std::vector<std::shared_ptr<ConvNorm>> branch_;
  std::shared_ptr<ConvNorm> shortcut_;
};

class ResNet : public Model {
 public:
  explicit ResNet(const Blueprint& blueprint) {
    const Architecture& sizes = blueprint.architecture;
    const auto colours = static_cast<int>(blueprint.data.input.shape[0]);
    stem_ = register_module("stem", std::make_shared<ConvNorm>(ConvShape{colours, sizes.width, 7, 2}));
    int channels = sizes.width;
    for (std::size_t stage = 0; stage < sizes.blocks_per_stage.size(); ++stage) {
      for (int block = 0; block < sizes.blocks_per_stage[stage]; ++block) {
        const int stride = stage > 0 && block == 0 ? 2 : 1;
        const std::vector<ConvShape> branch =
            residual_branch(sizes.bottleneck, channels, sizes.width << stage, stride);
        blocks_.push_back(register_module("block" + std::to_string(blocks_.size()),
                                          std::make_shared<ResidualBlock>(branch, stride)));
        channels = branch.back().outputs;
      }
    }
    classifier_ = register_module("classifier", torch::nn::Linear(channels, blueprint.outputs()));
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    at::Tensor features =
        at::max_pool2d(stem_->forward(inputs).relu_(), /*kernel_size=*/3, /*stride=*/2, /*padding=*/1);
    for (const auto& block : blocks_) features = block->forward(features);
    return classifier_(at::adaptive_avg_pool2d(features, {1, 1}).flatten(1));
  }

 private:
  std::shared_ptr<ConvNorm> stem_;
  std::vector<std::shared_ptr<ResidualBlock>> blocks_;
  torch::nn::Linear classifier_{nullptr};
};

}  // namespace

std::shared_ptr<Model> make_resnet(const Blueprint& blueprint) { return std::make_shared<ResNet>(blueprint); }

}  // namespace trawl::worker
