#include "worker/models/architecture.h"

#include "common/builtin/workload.h"
#include "worker/base/unsupported.h"

namespace trawl::worker {
namespace {

Architecture standard_architecture(const std::string& name) {
  const auto resnet = [&](bool bottleneck, const std::vector<int>& blocks) -> Architecture {
    return {.name = name,
            .family = Family::kResNet,
            .width = 64,
            .bottleneck = bottleneck,
            .blocks_per_stage = blocks};
  };
  if (name == "resnet18") return resnet(false, {2, 2, 2, 2});
  if (name == "resnet34") return resnet(false, {3, 4, 6, 3});
  if (name == "resnet50") return resnet(true, {3, 4, 6, 3});
  if (name == "resnet101") return resnet(true, {3, 4, 23, 3});
  if (name == "mlp") return {.name = name, .family = Family::kMlp, .layers = 2, .width = 512};
  if (name == "gpt") return {.name = name, .family = Family::kGpt, .layers = 6, .width = 384, .heads = 6};
  if (name == "lstm") return {.name = name, .family = Family::kLstm, .layers = 2, .width = 512};
  if (name == "tcn") return {.name = name, .family = Family::kTcn, .layers = 6, .width = 256};
  if (name == "vit") {
    return {.name = name,
            .family = Family::kVisionTransformer,
            .layers = 12,
            .width = 768,
            .heads = 12,
            .patch_size = 16};
  }
  return {.name = name, .family = Family::kTorchScript};
}

}  // namespace

Architecture resolve_architecture(const ModelRequest& request) {
  Architecture model = standard_architecture(request.name);
  const auto resize = [&](int& size, std::optional<int> wanted, const builtin::IntegerParameter& parameter) {
    if (wanted && size == 0) {
      throw Unsupported(std::string(parameter.name) + " cannot be set for the model " + model.name +
                        "; remove it, or choose another model");
    }
    size = wanted.value_or(size);
  };
  resize(model.layers, request.layers, builtin::kLayers);
  resize(model.width, request.width, builtin::kWidth);
  resize(model.heads, request.heads, builtin::kHeads);
  resize(model.patch_size, request.patch_size, builtin::kPatchSize);
  if (model.has_attention() && model.width % model.heads != 0) {
    throw Unsupported("width (" + std::to_string(model.width) + ") must be a multiple of heads (" +
                      std::to_string(model.heads) + ")");
  }
  return model;
}

void check_fit(const Architecture& architecture, const data::DatasetInfo& data) {
  const Family family = architecture.family;
  const auto require = [&](bool fits, const std::string& samples, const std::string& models) {
    if (fits || family == Family::kTorchScript) return;
    throw Unsupported("the model " + architecture.name + " cannot take " + samples + "; use " + models);
  };
  const bool reads_in_order = family == Family::kGpt || family == Family::kLstm || family == Family::kTcn;
  switch (data.kind) {
    case data::SampleKind::kImage:
      require(!reads_in_order, "images", "a ResNet, vit or mlp");
      break;
    case data::SampleKind::kTokens:
      require(reads_in_order, "text", "gpt, lstm or tcn");
      break;
    case data::SampleKind::kSequence:
      require(reads_in_order || family == Family::kMlp, "numeric sequences", "gpt, lstm, tcn or mlp");
      break;
  }
  if (const int patch = architecture.patch_size; patch > 0) {
    const std::int64_t height = data.input.shape[1];
    const std::int64_t width = data.input.shape[2];
    if (height % patch == 0 && width % patch == 0) return;
    throw Unsupported("patch_size (" + std::to_string(patch) + ") must divide the images' " +
                      std::to_string(width) + " by " + std::to_string(height) +
                      " pixels; change it or image_size");
  }
}

}  // namespace trawl::worker
