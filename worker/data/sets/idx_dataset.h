#pragma once

#include "worker/data/loading/dataset.h"

namespace trawl::worker::data {

// The training images and labels of an MNIST-style folder, held in memory. Pixels are mapped to [-1, 1], and
// resized if the settings have an image size.
std::unique_ptr<Dataset> open_idx_dataset(const std::string& folder, const DataSettings& settings);

}  // namespace trawl::worker::data
