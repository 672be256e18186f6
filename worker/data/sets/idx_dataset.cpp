#include "worker/data/sets/idx_dataset.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "worker/data/images/resizer.h"
#include "worker/data/sets/idx_file.h"

namespace trawl::worker::data {
namespace {

constexpr Normalization kSymmetric = Normalization::of({0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F});

std::filesystem::path find_idx_file(const std::filesystem::path& folder, const std::string& stem,
                                    const std::string& type) {
  for (const char* separator : {"-", "."}) {
    for (const char* compression : {"", ".gz"}) {
      std::filesystem::path path = (folder / stem).concat(separator).concat(type).concat(compression);
      if (std::error_code error; is_regular_file(path, error)) return path;
    }
  }
  throw std::runtime_error("cannot find " + stem + "-" + type + " or its .gz in " + folder.string() +
                           "; the path of an idx data set is the folder that holds it");
}

class IdxDataset : public Dataset {
 public:
  IdxDataset(const std::string& folder, const DataSettings& settings)
      : Dataset(settings),
        images_(read_idx_file(find_idx_file(folder, "train-images", "idx3-ubyte"), 3)),
        labels_(read_idx_file(find_idx_file(folder, "train-labels", "idx1-ubyte"), 1)),
        stored_{images_.dimensions[2], images_.dimensions[1]} {
    if (images_.dimensions[0] != labels_.dimensions[0]) {
      throw std::runtime_error(folder + " has " + std::to_string(images_.dimensions[0]) + " images but " +
                               std::to_string(labels_.dimensions[0]) +
                               " labels; both files must come from one data set");
    }
    images_.values.resize(images_.values.size() + kSlackBytes);
    const Size size{settings.image_size.value_or(stored_.width),
                    settings.image_size.value_or(stored_.height)};
    info_ = describe_images(1, size, std::ranges::max(labels_.values) + 1, settings.format, kSymmetric);
    info_.samples = labels_.values.size();
  }

  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  struct Reader : SampleReader {
    explicit Reader(const IdxDataset& idx) : idx(idx) {}

    void read(std::uint64_t index, Random& /*random*/, const SampleSlot& slot, PhaseClock& clock) override {
      clock.enter(Phase::kTransform);
      const auto [width, height] = idx.stored_;
      const Region whole{.pixels = &idx.images_.values[index * width * height],
                         .row_bytes = width,
                         .columns = extent_of(0, width),
                         .rows = extent_of(0, height),
                         .planar = true};
      resizer.resize(whole, false, canvas_for(idx.info_, slot.input));
      clock.enter(Phase::kCollate);
      slot.set_class(idx.labels_.values[index]);
    }

    const IdxDataset& idx;
    Resizer resizer;
  };

  IdxArray images_;
  IdxArray labels_;
  Size stored_;
};

}  // namespace

std::unique_ptr<Dataset> open_idx_dataset(const std::string& folder, const DataSettings& settings) {
  return std::make_unique<IdxDataset>(folder, settings);
}

}  // namespace trawl::worker::data
