#pragma once

#include "worker/models/model.h"

namespace trawl::worker {

// Fully connected layers with ReLU between them, over the flattened sample. The last of several hidden layers
// is half as wide.
std::shared_ptr<Model> make_mlp(const Blueprint& blueprint);

}  // namespace trawl::worker
