#include "worker/data/image_listing.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <string_view>

namespace trawl::worker {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kJpegExtensions = {".jpg", ".jpeg", ".jpe", ".jfif"};
constexpr std::array<std::string_view, 11> kOtherImageExtensions = {
    ".png", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp", ".avif", ".heic", ".jp2"};

// Paths are kept as strings: a million std::filesystem::path objects are slow to sort, and large.
struct Contents {
  std::vector<std::string> folders;
  std::vector<std::string> jpegs;
  std::vector<std::string> other_images;
};

void add_entries(const fs::path& folder, Contents& contents) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw std::runtime_error("cannot list " + folder.string() + ": " + error.message());
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().native().starts_with('.')) continue;
    std::string extension = entry.path().extension();
    for (char& letter : extension)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (entry.is_directory(error)) {
      contents.folders.push_back(entry.path());
    } else if (std::ranges::count(kJpegExtensions, extension) > 0) {
      contents.jpegs.push_back(entry.path());
    } else if (std::ranges::count(kOtherImageExtensions, extension) > 0) {
      contents.other_images.push_back(entry.path());
    }
  }
}

// A link back to a folder above would otherwise repeat its images until the system's limit on links.
void refuse_link_loop(const fs::path& folder) {
  if (!fs::is_symlink(folder)) return;
  for (fs::path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (fs::equivalent(folder, above)) {
      throw std::runtime_error(folder.string() + " links to a folder that contains it; remove the link");
    }
  }
}

Contents contents_below(const std::string& top) {
  Contents contents{.folders = {top}};
  while (!contents.folders.empty()) {
    const fs::path folder = contents.folders.back();
    contents.folders.pop_back();
    refuse_link_loop(folder);
    add_entries(folder, contents);
  }
  return contents;
}

}  // namespace

std::vector<LabelledFile> list_images(const fs::path& root) {
  const std::string layout = "; an image_folder holds a subfolder of JPEG files for each class";
  Contents top;
  add_entries(root, top);
  for (const auto* loose : {&top.jpegs, &top.other_images}) {
    if (!loose->empty()) throw std::runtime_error(std::ranges::min(*loose) + " is in no class" + layout);
  }
  if (top.folders.empty()) throw std::runtime_error(root.string() + " has no subfolders" + layout);
  std::ranges::sort(top.folders);

  std::vector<LabelledFile> files;
  int label = 0;
  for (const std::string& folder : top.folders) {
    Contents contents = contents_below(folder);
    if (!contents.other_images.empty()) {
      throw std::runtime_error("cannot decode " + std::ranges::min(contents.other_images) +
                               ": only JPEG is supported; convert or remove the images of other formats (" +
                               std::to_string(contents.other_images.size()) + " in this class)");
    }
    if (contents.jpegs.empty()) throw std::runtime_error((folder + " has no JPEG files").append(layout));
    std::ranges::sort(contents.jpegs);
    for (std::string& path : contents.jpegs) files.push_back({std::move(path), label});
    ++label;
  }
  return files;
}

}  // namespace trawl::worker
