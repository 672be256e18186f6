// Finds the files of a data set. Hidden entries are passed over, and links are followed.
//
// Paths are kept as strings: a million std::filesystem::path objects are slow to sort, and large.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trawl::worker::data {

// Both sorted.
struct FolderContents {
  std::vector<std::string> folders;
  std::vector<std::string> files;
};

FolderContents list_folder(const std::string& folder);
// At any depth, sorted.
std::vector<std::string> files_below(const std::string& folder);

// In lower case and without the dot; empty if there is none.
std::string extension_of(std::string_view path);

template <typename Extensions>
bool has_extension(std::string_view path, const Extensions& extensions) {
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

// Millions of names in one block, at a third of the memory that a string for each would take.
class NameTable {
 public:
  void add(std::string_view name) {
    text_ += name;
    ends_.push_back(text_.size());
  }
  std::string_view operator[](std::size_t index) const {
    const std::size_t start = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(text_).substr(start, ends_[index] - start);
  }

 private:
  std::string text_;
  std::vector<std::size_t> ends_;
};

}  // namespace trawl::worker::data
