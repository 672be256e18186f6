#include "worker/data/sets/image_files.h"

#include "worker/data/images/crop.h"
#include "worker/data/images/image_decoder.h"
#include "worker/data/images/resizer.h"

namespace trawl::worker::data {
namespace {

class ImageFileReader : public SampleReader {
 public:
  ImageFileReader(const Dataset& dataset, const ImageSource& source) : dataset_(dataset), source_(source) {}

  void read(std::uint64_t index, Random& random, const SampleSlot& slot, PhaseClock& clock) override {
    clock.enter(Phase::kRead);
    const Bytes file = source_.fetch(index, fetcher_);

    clock.enter(Phase::kDecode);
    const ImageHeader header = decoder_.open(file);
    const View view = choose_view(header.size, dataset_.settings().transforms, random);
    const bool leave_encoded = slot.encoded != nullptr && header.plain_jpeg;
    if (!leave_encoded) {
      const Canvas canvas = canvas_for(dataset_.info(), slot.input);
      const Region region = decoder_.decode(view.crop, canvas.size.width);
      clock.enter(Phase::kTransform);
      resizer_.resize(region, view.flip, canvas);
    }

    clock.enter(Phase::kCollate);
    slot.set_class(source_.label_of(index));
    if (slot.encoded == nullptr) return;
    std::vector<std::uint8_t> jpeg = std::move(slot.encoded->jpeg);
    jpeg.assign(file.begin(), leave_encoded ? file.end() : file.begin());
    *slot.encoded = {std::move(jpeg),    header.size, header.components,
                     header.progressive, view.crop,   view.flip};
  }

 private:
  const Dataset& dataset_;
  const ImageSource& source_;
  ImageFetcher fetcher_;
  ImageDecoder decoder_;
  Resizer resizer_;
};

class ImageFiles : public Dataset {
 public:
  ImageFiles(ImageSourceOpener open_source, const std::string& path, const DataSettings& settings)
      : Dataset(settings), source_(open_source(path, corruption())) {
    const int size = settings.image_size.value_or(builtin::kImageSize.standard);
    info_ = describe_images(3, {size, size}, source_->classes(), settings.format);
    info_.samples = source_->size();
  }

  std::unique_ptr<SampleReader> reader() const override {
    return std::make_unique<ImageFileReader>(*this, *source_);
  }
  std::string name_of(std::uint64_t index) const override { return source_->name_of(index); }

 private:
  std::unique_ptr<ImageSource> source_;
};

}  // namespace

std::unique_ptr<Dataset> open_image_files(ImageSourceOpener open_source, const std::string& path,
                                          const DataSettings& settings) {
  return std::make_unique<ImageFiles>(open_source, path, settings);
}

}  // namespace trawl::worker::data
