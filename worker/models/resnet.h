#pragma once

#include <vector>

#include "worker/models/model.h"

namespace trawl::worker {

enum class ResidualKind { kBasic, kBottleneck };

// torchvision's ResNet (v1.5: a bottleneck strides in its 3x3 convolution), with its initialisation.
std::shared_ptr<Model> make_resnet(ResidualKind kind, const std::vector<int>& blocks_per_stage,
                                   const DatasetInfo& data);

}  // namespace trawl::worker
