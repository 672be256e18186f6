// Which model a trial trains, and how large it is. Free of LibTorch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/data/loading/sample.h"

namespace trawl::worker {

enum class Family { kMlp, kResNet, kVisionTransformer, kGpt, kLstm, kTcn, kTorchScript };

struct ModelRequest {
  // One of builtin::kModels, or the path of a TorchScript file.
  std::string name;
  std::optional<int> layers;
  std::optional<int> width;
  std::optional<int> heads;
  std::optional<int> patch_size;
};

// A size that the family does not have is 0.
struct Architecture {
  std::string name;
  Family family = Family::kMlp;
  int layers = 0;
  int width = 0;
  int heads = 0;
  int patch_size = 0;
  // Of a ResNet.
  bool bottleneck = false;
  std::vector<int> blocks_per_stage;

  bool has_attention() const { return heads > 0; }
  // Nothing says that a TorchScript file has none.
  bool may_convolve() const {
    return family != Family::kMlp && family != Family::kGpt && family != Family::kLstm;
  }
};

// Fills in the model's own sizes. Throws Unsupported for a size that it lacks or cannot have.
Architecture resolve_architecture(const ModelRequest& request);

// Throws Unsupported unless the model can take these samples.
void check_fit(const Architecture& architecture, const data::DatasetInfo& data);

}  // namespace trawl::worker
