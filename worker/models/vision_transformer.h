#pragma once

#include "worker/models/model.h"

namespace trawl::worker {

// torchvision's VisionTransformer.
std::shared_ptr<Model> make_vision_transformer(const Blueprint& blueprint);

}  // namespace trawl::worker
