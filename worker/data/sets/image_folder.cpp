#include "worker/data/sets/image_folder.h"

#include <algorithm>
#include <stdexcept>

#include "worker/data/loading/file_listing.h"

namespace trawl::worker::data {
namespace {

constexpr const char* kFolderLayout =
    "; an image_folder holds a subfolder of JPEG or PNG files for each class";

class ImageFolder : public ImageSource {
 public:
  explicit ImageFolder(const std::string& root) {
    FolderContents top = list_folder(root);
    for (const std::string& file : top.files) {
      if (classify_image_name(file) != ImageName::kNoImage) {
        throw std::runtime_error(file + " is in no class" + kFolderLayout);
      }
    }
    if (top.folders.empty()) throw std::runtime_error(root + " has no subfolders" + kFolderLayout);
    class_folders_ = std::move(top.folders);
    for (const std::string& folder : class_folders_) add_class(folder);
  }

  std::uint64_t size() const override { return class_ends_.back(); }
  int classes() const override { return static_cast<int>(class_ends_.size()); }
  int label_of(std::uint64_t index) const override {
    return static_cast<int>(std::ranges::upper_bound(class_ends_, index) - class_ends_.begin());
  }
  std::string name_of(std::uint64_t index) const override {
    return class_folders_[label_of(index)] + std::string(names_[index]);
  }
  Bytes fetch(std::uint64_t index, ImageFetcher& fetcher) const override {
    return fetcher.whole_file(name_of(index));
  }

 private:
  void add_class(const std::string& folder) {
    std::uint64_t images = 0;
    for (const std::string& file : files_below(folder)) {
      const ImageName kind = classify_image_name(file);
      if (kind == ImageName::kUndecodable) refuse_undecodable(file, file);
      if (kind == ImageName::kNoImage) continue;
      names_.add(std::string_view(file).substr(folder.size()));
      ++images;
    }
    if (images == 0) throw std::runtime_error(folder + " has no images" + kFolderLayout);
    class_ends_.push_back(images + (class_ends_.empty() ? 0 : class_ends_.back()));
  }

  std::vector<std::string> class_folders_;
  std::vector<std::uint64_t> class_ends_;
  // What follows the class's folder in each path.
  NameTable names_;
};

}  // namespace

std::unique_ptr<ImageSource> open_image_folder(const std::string& root, CorruptionLog& /*corruption*/) {
  return std::make_unique<ImageFolder>(root);
}

}  // namespace trawl::worker::data
