#include "worker/data/image_folder.h"

#include <stdexcept>

#include "worker/data/file_reader.h"
#include "worker/data/image_listing.h"
#include "worker/data/jpeg_decoder.h"
#include "worker/data/random_crop.h"
#include "worker/data/resizer.h"

namespace trawl::worker {
namespace {

class ImageReader : public SampleReader {
 public:
  ImageReader(const std::vector<LabelledFile>& files, SampleShape shape)
      : files_(files), image_size_(shape.width), resizer_(shape, kImageNetNormalization) {}

  int read(std::uint64_t index, Random& random, float* output) override {
    const LabelledFile& file = files_[index];
    try {
      const Crop crop = random_crop(decoder_.open(bytes_.read(file.path)), random);
      resizer_.resize(decoder_.decode(crop, image_size_), random.below(2) == 1, output);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("cannot load " + file.path + ": " + error.what() + "; replace or remove it");
    }
    return file.label;
  }

 private:
  const std::vector<LabelledFile>& files_;
  int image_size_;
  FileReader bytes_;
  JpegDecoder decoder_;
  Resizer resizer_;
};

class ImageFolder : public Dataset {
 public:
  ImageFolder(const std::filesystem::path& root, int image_size)
      : files_(list_images(root)), shape_{3, image_size, image_size} {}

  DatasetInfo info() const override { return {files_.size(), files_.back().label + 1, shape_}; }
  std::unique_ptr<SampleReader> reader() const override {
    return std::make_unique<ImageReader>(files_, shape_);
  }

 private:
  std::vector<LabelledFile> files_;
  SampleShape shape_;
};

}  // namespace

std::unique_ptr<Dataset> open_image_folder(const std::filesystem::path& root, int image_size) {
  return std::make_unique<ImageFolder>(root, image_size);
}

}  // namespace trawl::worker
