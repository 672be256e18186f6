#pragma once

#include <vector>

#include "worker/models/model.h"

namespace trawl::worker {

// Fully connected layers with ReLU between them, over the flattened sample.
std::shared_ptr<Model> make_mlp(const std::vector<int>& hidden_widths, const DatasetInfo& data);

}  // namespace trawl::worker
