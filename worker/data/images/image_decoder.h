// Decodes the part of a JPEG or PNG file that a crop needs. The file's contents decide its format.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "worker/data/images/image.h"

namespace trawl::worker::data {

// libjpeg's limit, and the count at which Pillow refuses an image.
inline constexpr int kMostImageSide = 65500;
inline constexpr std::int64_t kMostImagePixels = 178'956'970;

// Throws CorruptData beyond them.
void check_image_size(Size size);

// Whether libpng was there when the worker was built, and what to say if not.
bool can_decode_png();
inline constexpr std::string_view kNoPngSupport =
    "this trawl-worker was built without libpng, so it cannot decode PNG";

struct ImageHeader {
  Size size;
  // A Huffman-coded JPEG in grey or YCbCr, which any GPU decoder takes.
  bool plain_jpeg = false;
  int components = 0;
  bool progressive = false;
};

// What each format provides. Failures throw CorruptData and leave it usable.
class FormatDecoder {
 public:
  virtual ~FormatDecoder() = default;

  virtual ImageHeader open(Bytes file) = 0;
  // `pixels` is grown as needed.
  virtual Region decode(const Crop& crop, int output_size, std::vector<std::uint8_t>& pixels) = 0;
};

std::unique_ptr<FormatDecoder> make_jpeg_decoder();
// Null without libpng.
std::unique_ptr<FormatDecoder> make_png_decoder();

// One per thread; it reuses its buffers. Failures throw CorruptData and leave it usable.
class ImageDecoder {
 public:
  // Reads the header, and checks that the file is complete. `file` must last until `decode` returns.
  ImageHeader open(Bytes file);

  // Decodes `crop` of the opened image, shrunk if it is far larger than the `output_size` it will be resized
  // to. The result lasts until the next call.
  Region decode(const Crop& crop, int output_size) { return opened_->decode(crop, output_size, pixels_); }

 private:
  std::unique_ptr<FormatDecoder> jpeg_ = make_jpeg_decoder();
  std::unique_ptr<FormatDecoder> png_ = make_png_decoder();
  FormatDecoder* opened_ = nullptr;
  std::vector<std::uint8_t> pixels_;
};

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Growing a vector would copy what it holds, and keep both copies for a while.
inline void make_room(std::vector<std::uint8_t>& buffer, std::size_t bytes) {
  if (buffer.size() >= bytes) return;
  buffer = std::vector<std::uint8_t>();
  buffer.resize(bytes);
}

}  // namespace trawl::worker::data
