#include "worker/data/sets/image_source.h"

#include <array>

#include "worker/data/images/image_decoder.h"
#include "worker/data/loading/file_listing.h"

namespace trawl::worker::data {

Bytes ImageFetcher::whole_file(const std::string& path) {
  const InputFile file(path);
  return read(file, 0, file.size());
}

Bytes ImageFetcher::part_of_file(const std::string& path, std::uint64_t offset, std::uint64_t bytes) {
  if (path != open_path_) {
    open_file_ = std::make_unique<InputFile>(path);
    open_path_ = path;
  }
  return read(*open_file_, offset, bytes);
}

Bytes ImageFetcher::read(const InputFile& file, std::uint64_t offset, std::uint64_t bytes) {
  if (bytes > kMostImageFileBytes) {
    throw CorruptData("it has " + std::to_string(bytes) + " bytes, and the limit for an image is " +
                      std::to_string(kMostImageFileBytes >> 20) + " MiB");
  }
  make_room(buffer_, bytes);
  file.read(offset, {buffer_.data(), bytes});
  return {buffer_.data(), bytes};
}

ImageName classify_image_name(std::string_view name) {
  constexpr std::array<std::string_view, 4> kJpeg = {"jpg", "jpeg", "jpe", "jfif"};
  constexpr std::array<std::string_view, 11> kOthers = {"bmp",  "gif",  "ppm",  "pgm", "tif", "tiff",
                                                        "webp", "avif", "heic", "jp2", "jxl"};
  if (has_extension(name, kJpeg)) return ImageName::kDecodable;
  if (extension_of(name) == "png") return can_decode_png() ? ImageName::kDecodable : ImageName::kUndecodable;
  return has_extension(name, kOthers) ? ImageName::kUndecodable : ImageName::kNoImage;
}

void refuse_undecodable(std::string_view name, const std::string& where) {
  if (extension_of(name) == "png") {
    throw std::runtime_error(
        "cannot load " + where + ": " + std::string(kNoPngSupport) +
        "; build it again with libpng's headers, or pack the data set on a machine that has them");
  }
  throw std::runtime_error(
      "cannot load " + where +
      ": only JPEG and PNG are supported; convert or remove the images of other formats");
}

}  // namespace trawl::worker::data
