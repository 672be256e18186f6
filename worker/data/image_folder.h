#pragma once

#include <filesystem>
#include <memory>

#include "worker/data/dataset.h"

namespace trawl::worker {

// JPEGs in a subfolder per class, with the usual ImageNet training transform: a random resized crop, a random
// flip and normalisation.
std::unique_ptr<Dataset> open_image_folder(const std::filesystem::path& root, int image_size);

}  // namespace trawl::worker
