#include "worker/models/sequence_models.h"

#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/rnn.h>

#include <string>
#include <vector>

#include "worker/models/linear.h"
#include "worker/models/squash.h"
#include "worker/models/transformer.h"

namespace trawl::worker {
namespace {

// `Body` maps batch, position, width to the same shape, and never looks ahead.
template <typename Body>
class SequenceModel : public Model {
 public:
  template <typename... Options>
  explicit SequenceModel(const Blueprint& blueprint, const Options&... options) {
    const std::int64_t width = blueprint.architecture.width;
    if (blueprint.data.kind == data::SampleKind::kTokens) {
      tokens_ = register_module("tokens", torch::nn::Embedding(blueprint.data.classes, width));
    } else {
      features_ = register_module("features", torch::nn::Linear(blueprint.data.input.shape[1], width));
    }
    body_ = register_module("body", std::make_shared<Body>(blueprint, options...));
    output_ = register_module("output", torch::nn::Linear(width, blueprint.outputs()));
  }

  at::Tensor forward(const at::Tensor& inputs) override {
    if (tokens_) return project(output_, body_->forward(tokens_(inputs)));
    return project(output_, body_->forward(project(features_, squash(inputs))).select(1, -1));
  }

 private:
  torch::nn::Embedding tokens_{nullptr};
  torch::nn::Linear features_{nullptr};
  std::shared_ptr<Body> body_;
  torch::nn::Linear output_{nullptr};
};

class LstmStack : public torch::nn::Module {
 public:
  explicit LstmStack(const Blueprint& blueprint)
      : lstm_(torch::nn::LSTMOptions(blueprint.architecture.width, blueprint.architecture.width)
                  .num_layers(blueprint.architecture.layers)
                  .batch_first(true)) {
    register_module("lstm", lstm_);
  }

  at::Tensor forward(const at::Tensor& inputs) { return std::get<0>(lstm_(inputs)); }

 private:
  torch::nn::LSTM lstm_;
};

class CausalConvolutions : public torch::nn::Module {
 public:
  explicit CausalConvolutions(const Blueprint& blueprint) {
    // The dilation then starts again at 1, as in WaveNet.
    constexpr int kMostDoublings = 10;
    const std::int64_t width = blueprint.architecture.width;
    for (int index = 0; index < 2 * blueprint.architecture.layers; ++index) {
      const auto options =
          torch::nn::Conv1dOptions(width, width, kTaps).dilation(1 << (index / 2 % kMostDoublings));
      convolutions_.push_back(
          register_module("convolution" + std::to_string(index), torch::nn::Conv1d(options)));
    }
  }

  at::Tensor forward(const at::Tensor& inputs) {
    at::Tensor features = inputs.transpose(1, 2).contiguous();
    for (std::size_t first = 0; first < convolutions_.size(); first += 2) {
      features = (features + convolve(first + 1, convolve(first, features))).relu_();
    }
    return features.transpose(1, 2);
  }

 private:
  static constexpr int kTaps = 3;

  at::Tensor convolve(std::size_t index, const at::Tensor& inputs) {
    torch::nn::Conv1d& layer = convolutions_[index];
    const std::int64_t reach = (kTaps - 1) * layer->options.dilation()->front();
    return layer(at::constant_pad_nd(inputs, {reach, 0})).relu_();
  }

  std::vector<torch::nn::Conv1d> convolutions_;
};

}  // namespace

std::shared_ptr<Model> make_gpt(const Blueprint& blueprint) {
  return std::make_shared<SequenceModel<Transformer>>(
      blueprint, Transformer::Options{.positions = blueprint.data.input.shape[0], .causal = true});
}

std::shared_ptr<Model> make_lstm(const Blueprint& blueprint) {
  return std::make_shared<SequenceModel<LstmStack>>(blueprint);
}

std::shared_ptr<Model> make_tcn(const Blueprint& blueprint) {
  return std::make_shared<SequenceModel<CausalConvolutions>>(blueprint);
}

}  // namespace trawl::worker
