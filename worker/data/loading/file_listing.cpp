#include "worker/data/loading/file_listing.h"

#include <cctype>
#include <filesystem>
#include <iterator>
#include <stdexcept>

namespace trawl::worker::data {
namespace {

namespace fs = std::filesystem;

// A link back to a folder above would otherwise repeat its files until the system's limit on links.
void refuse_link_loop(const fs::path& folder) {
  if (!fs::is_symlink(folder)) return;
  for (fs::path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (fs::equivalent(folder, above)) {
      throw std::runtime_error(folder.string() + " links to a folder that contains it; remove the link");
    }
  }
}

}  // namespace

FolderContents list_folder(const std::string& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw std::runtime_error("cannot list " + folder + ": " + error.message());
  FolderContents contents;
  for (const fs::directory_entry& entry : entries) {
    const std::string& path = entry.path().native();
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    // macOS leaves the second in the archives that it makes.
    if (name.starts_with('.') || name == "__MACOSX") continue;
    (entry.is_directory(error) ? contents.folders : contents.files).push_back(path);
  }
  std::ranges::sort(contents.folders);
  std::ranges::sort(contents.files);
  return contents;
}

std::vector<std::string> files_below(const std::string& folder) {
  FolderContents contents = list_folder(folder);
  for (const std::string& inner : contents.folders) {
    refuse_link_loop(inner);
    std::ranges::move(files_below(inner), std::back_inserter(contents.files));
  }
  if (!contents.folders.empty()) std::ranges::sort(contents.files);
  return std::move(contents.files);
}

std::string extension_of(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  if (dot == std::string_view::npos || path[dot] == '/') return "";
  std::string extension(path.substr(dot + 1));
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension;
}

}  // namespace trawl::worker::data
