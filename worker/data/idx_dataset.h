#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "worker/data/dataset.h"

namespace trawl::worker {

// The training images and labels of an MNIST-style folder, held in memory. Pixels are mapped to [-1, 1], and
// resized if `image_size` is given.
std::unique_ptr<Dataset> open_idx_dataset(const std::filesystem::path& folder, std::optional<int> image_size);

}  // namespace trawl::worker
