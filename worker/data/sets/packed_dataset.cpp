#include "worker/data/sets/packed_dataset.h"

#include <algorithm>
#include <cstring>

#include "worker/data/images/crop.h"
#include "worker/data/images/resizer.h"
#include "worker/data/loading/input_file.h"
#include "worker/data/sets/packed_format.h"

namespace trawl::worker::data {
namespace {

constexpr const char* kDamagedPack = "it is truncated or damaged; copy or pack it again";

PackHeader read_pack_header(Bytes file) {
  PackHeader header;
  if (file.size() < kPackMagic.size() ||
      std::memcmp(file.data(), kPackMagic.data(), kPackMagic.size()) != 0) {
    throw CorruptData("it is not a packed data set; make one with `trawl-worker pack`");
  }
  if (file.size() < sizeof(header)) throw CorruptData(kDamagedPack);
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.version != kPackVersion) {
    throw CorruptData("it has format version " + std::to_string(header.version) +
                      ", and this trawl-worker reads " + std::to_string(kPackVersion) +
                      "; use a newer trawl-worker, or pack it again");
  }
  return header;
}

std::span<const PackEntry> read_pack_index(Bytes file, const PackHeader& header) {
  const std::uint64_t start = header.index_offset;
  if (start < sizeof(header) + kSlackBytes || start >= file.size() || start % alignof(PackEntry) != 0 ||
      (file.size() - start) / sizeof(PackEntry) != header.samples || header.samples == 0 ||
      header.classes > builtin::kMostClasses) {
    throw CorruptData(kDamagedPack);
  }
  MappedFile::fetch(file.subspan(start));
  const std::span index(reinterpret_cast<const PackEntry*>(&file[start]), header.samples);
  const auto is_sound = [&](const PackEntry& entry) {
    return entry.bytes() > 0 && entry.offset < start && entry.bytes() + kSlackBytes <= start - entry.offset &&
           entry.label < header.classes;
  };
  if (checksum_of(index) != header.index_checksum || !std::ranges::all_of(index, is_sound)) {
    throw CorruptData(kDamagedPack);
  }
  return index;
}

class PackedDataset : public Dataset {
 public:
  PackedDataset(const std::string& path, const DataSettings& settings)
      : Dataset(settings), file_(path, settings.shuffle) {
    const PackHeader header = read_pack_header(file_.bytes());
    index_ = read_pack_index(file_.bytes(), header);
    const int size = settings.image_size.value_or(builtin::kImageSize.standard);
    info_ = describe_images(kPackChannels, {size, size}, static_cast<int>(header.classes), settings.format);
    info_.samples = header.samples;
  }

  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  struct Reader : SampleReader {
    explicit Reader(const PackedDataset& pack) : pack(pack) {}

    void read(std::uint64_t index, Random& random, const SampleSlot& slot, PhaseClock& clock) override {
      clock.enter(Phase::kRead);
      const PackEntry entry = pack.index_[index];
      const auto [crop, flip] = choose_view({entry.width, entry.height}, pack.settings().transforms, random);
      const std::ptrdiff_t row_bytes = std::ptrdiff_t{kPackChannels} * entry.width;
      const Bytes rows =
          pack.file_.bytes().subspan(entry.offset + crop.top * row_bytes, crop.height * row_bytes);
      MappedFile::fetch(rows);

      clock.enter(Phase::kTransform);
      const Region region{.pixels = rows.data(),
                          .row_bytes = row_bytes,
                          .columns = extent_of(crop.left, crop.width),
                          .rows = extent_of(0, crop.height),
                          .planar = true,
                          .plane_bytes = entry.width};
      resizer.resize(region, flip, canvas_for(pack.info_, slot.input));

      clock.enter(Phase::kCollate);
      slot.set_class(entry.label);
    }

    const PackedDataset& pack;
    Resizer resizer;
  };

  MappedFile file_;
  std::span<const PackEntry> index_;
};

}  // namespace

std::unique_ptr<Dataset> open_packed_dataset(const std::string& path, const DataSettings& settings) {
  return naming_file(path, [&] { return std::make_unique<PackedDataset>(path, settings); });
}

}  // namespace trawl::worker::data
