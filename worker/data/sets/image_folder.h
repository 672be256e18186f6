// Images in a subfolder for each class.
#pragma once

#include "worker/data/sets/image_source.h"

namespace trawl::worker::data {

// Sorted, with classes numbered by name. Files that are not images are passed over. Throws rather than leave
// out an image (one of another format, or outside any class) or accept an empty class.
std::unique_ptr<ImageSource> open_image_folder(const std::string& root, CorruptionLog& corruption);

}  // namespace trawl::worker::data
