#pragma once

#include "worker/models/model.h"

namespace trawl::worker {

// torchvision's ResNet (v1.5: a bottleneck strides in its 3x3 convolution), with its initialisation.
std::shared_ptr<Model> make_resnet(const Blueprint& blueprint);

}  // namespace trawl::worker
