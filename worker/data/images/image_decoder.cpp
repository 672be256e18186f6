#include "worker/data/images/image_decoder.h"

#include <algorithm>
#include <string>

#include "worker/data/loading/corruption.h"

namespace trawl::worker::data {
namespace {

// What is often found under an image's name.
std::string describe_contents(std::string_view file) {
  if (file.empty()) return "it is empty";
  if (file.starts_with("version https://git-lfs")) return "it is a Git LFS pointer, not the image itself";
  const char* other = file.starts_with("GIF8")                             ? "a GIF image"
                      : file.starts_with("RIFF") && file.find("WEBP") == 8 ? "a WebP image"
                      : file.starts_with("BM")                             ? "a BMP image"
                      : file.starts_with("II*") || file.starts_with("MM")  ? "a TIFF image"
                      : file.starts_with("<")                              ? "HTML or XML"
                                                                           : nullptr;
  if (other == nullptr) return "it is neither a JPEG nor a PNG image";
  return std::string("it holds ") + other + ", and only JPEG and PNG are supported";
}

}  // namespace

void check_image_size(Size size) {
  const auto [width, height] = size;
  if (std::max(width, height) > kMostImageSide || std::int64_t{width} * height > kMostImagePixels) {
    throw CorruptData("it is " + std::to_string(width) + " by " + std::to_string(height) +
                      " pixels, and the limits are " + std::to_string(kMostImageSide) + " a side and " +
                      std::to_string(kMostImagePixels) + " in all");
  }
}

ImageHeader ImageDecoder::open(Bytes file) {
  const std::string_view text = text_of(file);
  if (text.starts_with("\xFF\xD8")) {
    opened_ = jpeg_.get();
  } else if (text.starts_with("\x89PNG")) {
    if (!png_) throw CorruptData(std::string(kNoPngSupport));
    opened_ = png_.get();
  } else {
    throw CorruptData(describe_contents(text));
  }
  const ImageHeader header = opened_->open(file);
  check_image_size(header.size);
  return header;
}

}  // namespace trawl::worker::data
