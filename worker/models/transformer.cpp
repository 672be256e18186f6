#include "worker/models/transformer.h"

#include <cmath>
#include <limits>
#include <string>

#include "worker/base/torch_compat.h"
#include "worker/models/linear.h"

namespace trawl::worker {
namespace {

torch::nn::LayerNorm layer_norm_of(std::int64_t width, double epsilon) {
  return torch::nn::LayerNorm(torch::nn::LayerNormOptions({width}).eps(epsilon));
}

// Holds the score of every pair of positions, which the fused kernels never do.
at::Tensor plain_attention(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                           bool causal) {
  const double scale = 1 / std::sqrt(static_cast<double>(queries.size(-1)));
  at::Tensor scores = at::matmul(queries * scale, keys.transpose(-2, -1));
  if (causal) {
    const std::int64_t length = scores.size(-1);
    const at::Tensor later = at::ones({length, length}, scores.options().dtype(at::kBool)).triu(1);
    scores = scores.masked_fill(later, -std::numeric_limits<double>::infinity());
  }
  return at::matmul(scores.softmax(-1), values);
}

}  // namespace

class TransformerBlock : public torch::nn::Module {
 public:
  TransformerBlock(const Blueprint& blueprint, const Transformer::Options& options)
      : width_(blueprint.architecture.width),
        heads_(blueprint.architecture.heads),
        causal_(options.causal),
        fused_(blueprint.fused_attention),
        attention_norm_(register_module("attention_norm", layer_norm_of(width_, options.epsilon))),
        attention_in_(register_module("attention_in", torch::nn::Linear(width_, 3 * width_))),
        attention_out_(register_module("attention_out", torch::nn::Linear(width_, width_))),
        network_norm_(register_module("network_norm", layer_norm_of(width_, options.epsilon))),
        network_in_(register_module("network_in", torch::nn::Linear(width_, 4 * width_))),
        network_out_(register_module("network_out", torch::nn::Linear(4 * width_, width_))) {}

  at::Tensor forward(const at::Tensor& inputs) {
    const at::Tensor attended = inputs + attend(attention_norm_(inputs));
    return attended + project(network_out_, at::gelu(project(network_in_, network_norm_(attended))));
  }

 private:
  at::Tensor attend(const at::Tensor& inputs) {
    std::vector<at::Tensor> parts = project(attention_in_, inputs).split(width_, -1);
    for (at::Tensor& part : parts) part = part.unflatten(-1, {heads_, width_ / heads_}).transpose(1, 2);
    const at::Tensor mixed = fused_ ? compat::fused_attention(parts[0], parts[1], parts[2], causal_)
                                    : plain_attention(parts[0], parts[1], parts[2], causal_);
    return project(attention_out_, mixed.transpose(1, 2).flatten(2));
  }

  std::int64_t width_;
  std::int64_t heads_;
  bool causal_;
  bool fused_;
  torch::nn::LayerNorm attention_norm_;
  torch::nn::Linear attention_in_;
  torch::nn::Linear attention_out_;
  torch::nn::LayerNorm network_norm_;
  torch::nn::Linear network_in_;
  torch::nn::Linear network_out_;
};

Transformer::Transformer(const Blueprint& blueprint, const Options& options) {
  const std::int64_t width = blueprint.architecture.width;
  positions_ = register_parameter("positions", at::randn({1, options.positions, width}) * 0.02);
  for (int layer = 0; layer < blueprint.architecture.layers; ++layer) {
    blocks_.push_back(register_module("block" + std::to_string(layer),
                                      std::make_shared<TransformerBlock>(blueprint, options)));
  }
  norm_ = register_module("norm", layer_norm_of(width, options.epsilon));
}

at::Tensor Transformer::forward(const at::Tensor& inputs) {
  at::Tensor features = inputs + positions_;
  for (const auto& block : blocks_) features = block->forward(features);
  return norm_(features);
}

}  // namespace trawl::worker
