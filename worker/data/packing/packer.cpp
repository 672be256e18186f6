#include "worker/data/packing/packer.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "worker/data/images/image_decoder.h"
#include "worker/data/images/resizer.h"
#include "worker/data/loading/parallel.h"
#include "worker/data/packing/pending_file.h"
#include "worker/data/sets/packed_format.h"

namespace trawl::worker::data {
namespace {

// An image's place in the file follows from those before it, so the threads work in rounds.
constexpr int kImagesPerThreadAndRound = 32;

Size shrunk_to(int shorter_side, Size image) {
  const double scale = std::min(1.0, 1.0 * shorter_side / std::min(image.width, image.height));
  return {static_cast<int>(std::lround(image.width * scale)),
          static_cast<int>(std::lround(image.height * scale))};
}

struct PackedImage {
  PackEntry entry;
  std::vector<std::byte> pixels;
  // If so, it has no pixels.
  std::optional<std::string> fault;
};

struct PackingThread {
  void shrink(const ImageSource& source, std::uint64_t index, int shorter_side, PackedImage& image) {
    clock.enter(Phase::kRead);
    const Bytes file = source.fetch(index, fetcher);
    clock.enter(Phase::kDecode);
    const Size whole = decoder.open(file).size;
    const Region region = decoder.decode({0, 0, whole.width, whole.height}, shorter_side);
    clock.enter(Phase::kTransform);
    const Size size = shrunk_to(shorter_side, whole);
    image.entry = {.width = static_cast<std::uint16_t>(size.width),
                   .height = static_cast<std::uint16_t>(size.height),
                   .label = static_cast<std::uint32_t>(source.label_of(index))};
    image.pixels.resize(image.entry.bytes());
    resizer.resize(region, false,
                   {.start = image.pixels.data(),
                    .size = size,
                    .channels = kPackChannels,
                    .uint8 = true,
                    .row_bytes = std::ptrdiff_t{kPackChannels} * size.width,
                    .plane_bytes = size.width});
  }

  ImageFetcher fetcher;
  ImageDecoder decoder;
  Resizer resizer;
  PhaseClock clock;
};

class Packer {
 public:
  Packer(const ImageSource& source, CorruptionLog& corruption, const std::string& path,
         const PackOptions& options)
      : source_(source), corruption_(corruption), options_(options), file_(path), threads_(options.threads) {}

  PackResult run() {
    const std::uint64_t round = threads_.size() * kImagesPerThreadAndRound;
    for (std::uint64_t first = 0; first < source_.size(); first += round) {
      images_.resize(std::min(round, source_.size() - first));
      shrink_round(first);
      place_round(first);
      write_round();
      if (options_.on_progress) options_.on_progress(first + images_.size());
    }
    if (index_.empty()) throw std::runtime_error("every image is corrupt" + corruption_.first_cause());
    PackResult result{index_.size(), finish()};
    for (const PackingThread& thread : threads_) {
      std::ranges::transform(result.seconds, thread.clock.seconds(), result.seconds.begin(), std::plus());
    }
    return result;
  }

 private:
  void shrink_round(std::uint64_t first) {
    run_in_parallel(images_.size(), options_.threads, [&](std::uint64_t i, int thread) {
      try {
        images_[i].fault.reset();
        threads_[thread].shrink(source_, first + i, options_.size, images_[i]);
      } catch (const CorruptData& error) {
        images_[i] = {.fault = error.what()};
      }
      threads_[thread].clock.stop();
    });
  }

  void place_round(std::uint64_t first) {
    for (PackedImage& image : images_) {
      if (image.fault) {
        corruption_.record({source_.name_of(first), *image.fault});
      } else {
        image.entry.offset = end_;
        end_ += image.entry.bytes();
        index_.push_back(image.entry);
      }
      ++first;
    }
  }

  void write_round() {
    run_in_parallel(images_.size(), options_.threads, [&](std::uint64_t i, int thread) {
      threads_[thread].clock.enter(Phase::kCollate);
      file_.write(images_[i].entry.offset, images_[i].pixels);
      threads_[thread].clock.stop();
    });
  }

  // Returns the file's size.
  std::uint64_t finish() {
    constexpr std::uint64_t kPadding = 64;
    const PackHeader header{.classes = static_cast<std::uint32_t>(source_.classes()),
                            .samples = index_.size(),
                            .index_offset = (end_ + 2 * kPadding - 1) / kPadding * kPadding,
                            .index_checksum = checksum_of(index_)};
    file_.write(header.index_offset, std::as_bytes(std::span(index_)));
    file_.write(0, std::as_bytes(std::span(&header, 1)));
    file_.publish();
    return header.index_offset + index_.size() * sizeof(PackEntry);
  }

  const ImageSource& source_;
  CorruptionLog& corruption_;
  const PackOptions& options_;
  PendingFile file_;
  std::vector<PackingThread> threads_;
  std::vector<PackedImage> images_;
  std::vector<PackEntry> index_;
  std::uint64_t end_ = sizeof(PackHeader);
};

}  // namespace

PackResult pack_images(const ImageSource& source, CorruptionLog& corruption, const std::string& path,
                       const PackOptions& options) {
  return Packer(source, corruption, path, options).run();
}

}  // namespace trawl::worker::data
