// Finds the images of a folder that has a subfolder for each class.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace trawl::worker {

struct LabelledFile {
  std::string path;
  int label = 0;
};

// Sorted, with classes numbered by name. Hidden entries and files that are not images are passed over. Throws
// rather than leave out an image (one of another format, or outside any class) or accept an empty class.
std::vector<LabelledFile> list_images(const std::filesystem::path& root);

}  // namespace trawl::worker
