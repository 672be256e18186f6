#include "worker/data/jpeg_decoder.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>
#include <stdexcept>

// These need <cstdio> before them, and this order.
#include <jpeglib.h>

#include <jerror.h>

namespace trawl::worker {
namespace {

// Shrinking in the decoder is cheap but filters differently, so the resize is left at least a factor of two.
int shrink_factor(const Crop& crop, int output_size) {
  constexpr int kMost = 8;
  int factor = 1;
  while (factor < kMost && std::min(crop.width, crop.height) / (2 * factor) >= 2 * output_size) factor *= 2;
  return factor;
}

int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }

// Photoshop's inverted inks are the convention in JPEG files, and what Pillow assumes.
void cmyk_to_rgb(std::span<std::uint8_t> pixels) {
  for (std::size_t at = 0; at < pixels.size(); at += kPixelBytes) {
    for (std::size_t channel = 0; channel < 3; ++channel) {
      pixels[at + channel] = static_cast<std::uint8_t>((pixels[at + channel] * pixels[at + 3] + 127) / 255);
    }
  }
}

}  // namespace

// libjpeg's state, with its errors turned into exceptions.
class JpegDecoder::Library {
 public:
  Library() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      // Like Pillow, put up with the flaws that libjpeg only warns of, except a file that stops short.
      if (common->err->msg_code == JWRN_JPEG_EOF) leave(common);
    };
    call([this] { jpeg_create_decompress(&info); });
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { jpeg_destroy_decompress(&info); }

  // An error jumps out of `calls`, so it must hold nothing that has a destructor.
  template <typename Calls>
  void call(const Calls& calls) {
    if (setjmp(escape_) != 0) throw_last_error();
    calls();
  }

  jpeg_decompress_struct info{};

 private:
  [[noreturn]] static void leave(j_common_ptr common) {
    std::longjmp(static_cast<Library*>(common->client_data)->escape_, 1);
  }

  [[noreturn]] void throw_last_error() {
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message.data());
    throw std::runtime_error(message.data());
  }

  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
};

JpegDecoder::JpegDecoder() : library_(std::make_unique<Library>()) {}

JpegDecoder::~JpegDecoder() = default;

Size JpegDecoder::open(std::span<const std::uint8_t> file) {
  constexpr std::array<std::uint8_t, 4> kPngSignature = {0x89, 'P', 'N', 'G'};
  if (file.size() >= kPngSignature.size() && std::ranges::equal(kPngSignature, file.first<4>())) {
    throw std::runtime_error("it holds a PNG image, and only JPEG is supported");
  }
  jpeg_decompress_struct& info = library_->info;
  library_->call([&] {
    // The previous image was left after its crop's last row.
    jpeg_abort_decompress(&info);
    jpeg_mem_src(&info, file.data(), file.size());
    jpeg_read_header(&info, TRUE);
  });
  return {static_cast<int>(info.image_width), static_cast<int>(info.image_height)};
}

Region JpegDecoder::decode(const Crop& crop, int output_size) {
  jpeg_decompress_struct& info = library_->info;
  const bool inks = info.jpeg_color_space == JCS_CMYK || info.jpeg_color_space == JCS_YCCK;
  const int shrink = shrink_factor(crop, output_size);
  info.out_color_space = inks ? JCS_CMYK : JCS_EXT_RGBX;
  info.scale_num = 1;
  info.scale_denom = shrink;
  library_->call([&] { jpeg_start_decompress(&info); });

  // Colour is interpolated from neighbours, so the outermost decoded columns differ from a full decode.
  constexpr int kMargin = 2;
  JDIMENSION left = std::max(0, crop.left / shrink - kMargin);
  JDIMENSION width =
      std::min<JDIMENSION>(info.output_width, divide_up(crop.left + crop.width, shrink) + kMargin) - left;
  const int top = crop.top / shrink;
  library_->call([&] {
    jpeg_crop_scanline(&info, &left, &width);  // Moves `left` back to a block boundary.
    if (top > 0) jpeg_skip_scanlines(&info, top);
  });

  const std::size_t row_bytes = std::size_t{width} * kPixelBytes;
  rows_.resize(divide_up(crop.top + crop.height, shrink) - top);
  pixels_.resize(std::max(pixels_.size(), rows_.size() * row_bytes + kSlackPixels * kPixelBytes));
  for (std::size_t row = 0; row < rows_.size(); ++row) rows_[row] = &pixels_[row * row_bytes];
  library_->call([&] {
    for (std::size_t done = 0; done < rows_.size();) {
      done += jpeg_read_scanlines(&info, &rows_[done], rows_.size() - done);
    }
  });
  if (inks) cmyk_to_rgb({pixels_.data(), rows_.size() * row_bytes});

  const double scale = 1.0 / shrink;
  return {.pixels = pixels_.data(),
          .row_bytes = static_cast<std::ptrdiff_t>(row_bytes),
          .columns = {crop.left * scale - left, crop.width * scale},
          .rows = {crop.top * scale - top, crop.height * scale}};
}

}  // namespace trawl::worker
