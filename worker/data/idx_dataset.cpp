#include "worker/data/idx_dataset.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "worker/data/idx_file.h"
#include "worker/data/resizer.h"

namespace trawl::worker {
namespace {

namespace fs = std::filesystem;

constexpr Normalization kSymmetric = Normalization::of({0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F});

fs::path find_file(const fs::path& folder, const std::string& stem, const std::string& type) {
  for (const char* separator : {"-", "."}) {
    for (const char* compression : {"", ".gz"}) {
      fs::path path = (folder / stem).concat(separator).concat(type).concat(compression);
      if (std::error_code error; fs::is_regular_file(path, error)) return path;
    }
  }
  throw std::runtime_error("cannot find " + stem + "-" + type + " or its .gz in " + folder.string() +
                           "; the path of an idx data set is the folder that holds it");
}

class IdxReader : public SampleReader {
 public:
  IdxReader(const IdxArray& images, const IdxArray& labels, SampleShape shape)
      : images_(images),
        labels_(labels),
        stored_{1, images.dimensions[1], images.dimensions[2]},
        resizes_(shape.height != stored_.height || shape.width != stored_.width),
        resizer_(shape, kSymmetric),
        widened_(resizes_ ? (stored_.floats() + kSlackPixels) * kPixelBytes : 0) {}

  int read(std::uint64_t index, Random& /*random*/, float* output) override {
    const std::span<const std::uint8_t> image(&images_.values[index * stored_.floats()], stored_.floats());
    if (resizes_) {
      resize(image, output);
    } else {
      std::ranges::transform(image, output,
                             [](float byte) { return byte * kSymmetric.scale[0] + kSymmetric.offset[0]; });
    }
    return labels_.values[index];
  }

 private:
  void resize(std::span<const std::uint8_t> image, float* output) {
    for (std::size_t at = 0; at < image.size(); ++at) widened_[at * kPixelBytes] = image[at];
    const Region whole{.pixels = widened_.data(),
                       .row_bytes = std::ptrdiff_t{stored_.width} * kPixelBytes,
                       .columns = {0, static_cast<double>(stored_.width)},
                       .rows = {0, static_cast<double>(stored_.height)}};
    resizer_.resize(whole, false, output);
  }

  const IdxArray& images_;
  const IdxArray& labels_;
  SampleShape stored_;
  bool resizes_;
  Resizer resizer_;
  std::vector<std::uint8_t> widened_;
};

class IdxDataset : public Dataset {
 public:
  IdxDataset(const fs::path& folder, std::optional<int> image_size)
      : images_(read_idx_file(find_file(folder, "train-images", "idx3-ubyte"), 3)),
        labels_(read_idx_file(find_file(folder, "train-labels", "idx1-ubyte"), 1)),
        info_{labels_.values.size(),
              std::ranges::max(labels_.values) + 1,
              {1, image_size.value_or(images_.dimensions[1]), image_size.value_or(images_.dimensions[2])}} {
    if (images_.dimensions[0] != labels_.dimensions[0]) {
      throw std::runtime_error(folder.string() + " has " + std::to_string(images_.dimensions[0]) +
                               " images but " + std::to_string(labels_.dimensions[0]) +
                               " labels; both files must come from one data set");
    }
  }

  DatasetInfo info() const override { return info_; }
  std::unique_ptr<SampleReader> reader() const override {
    return std::make_unique<IdxReader>(images_, labels_, info_.shape);
  }

 private:
  IdxArray images_;
  IdxArray labels_;
  DatasetInfo info_;
};

}  // namespace

std::unique_ptr<Dataset> open_idx_dataset(const fs::path& folder, std::optional<int> image_size) {
  return std::make_unique<IdxDataset>(folder, image_size);
}

}  // namespace trawl::worker
