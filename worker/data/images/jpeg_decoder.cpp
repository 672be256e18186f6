// JPEG, through the cropping and skipping calls of libjpeg-turbo.
#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <new>
#include <string>

// These need <cstdio> before them, and this order.
#include <jpeglib.h>

#include <jerror.h>

#include "worker/data/images/image_decoder.h"
#include "worker/data/loading/corruption.h"

namespace trawl::worker::data {
namespace {

// Encoders write about ten. Each costs a pass over the image, however short it is.
constexpr int kMostJpegScans = 500;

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

class JpegDecoder : public FormatDecoder {
 public:
  JpegDecoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = [](j_common_ptr common, int /*level*/) {
      // Like Pillow, put up with the flaws that libjpeg only warns of, except a file that stops short.
      if (common->err->msg_code == JWRN_JPEG_EOF) leave(common);
    };
    progress_.progress_monitor = [](j_common_ptr common) {
      if (static_cast<JpegDecoder*>(common->client_data)->has_too_many_scans()) leave(common);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { jpeg_destroy_decompress(&info_); }

  ImageHeader open(Bytes file) override {
    call([&] {
      // A reused object would lend the previous image's tables to a file that has none, such as a video
      // frame.
      jpeg_destroy_decompress(&info_);
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, file.data(), file.size());
      jpeg_read_header(&info_, TRUE);
    });
    if (jpeg_has_multiple_scans(&info_)) info_.progress = &progress_;
    // Otherwise a truncated file would be noticed only by the crops that reach its end.
    if (text_of(file.last(info_.src->bytes_in_buffer)).rfind("\xFF\xD9") == std::string_view::npos) {
      throw CorruptData("it is truncated: the JPEG has no end marker");
    }
    const bool usual_colours = info_.jpeg_color_space == JCS_YCbCr || info_.jpeg_color_space == JCS_GRAYSCALE;
    return {.size = {static_cast<int>(info_.image_width), static_cast<int>(info_.image_height)},
            .plain_jpeg = usual_colours && !info_.arith_code && info_.data_precision == 8,
            .components = info_.num_components,
            .progressive = info_.progressive_mode != 0};
  }

  Region decode(const Crop& crop, int output_size, std::vector<std::uint8_t>& pixels) override {
    const bool inks = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    const int shrink = shrink_factor(crop, output_size);
    info_.out_color_space = inks ? JCS_CMYK : JCS_EXT_RGBX;
    info_.scale_num = 1;
    info_.scale_denom = shrink;
    call([&] { jpeg_start_decompress(&info_); });

    // Colour is interpolated from neighbours, so the outermost decoded columns differ from a full decode.
    constexpr int kMargin = 2;
    JDIMENSION left = std::max(0, crop.left / shrink - kMargin);
    JDIMENSION width =
        std::min<JDIMENSION>(info_.output_width, divide_up(crop.left + crop.width, shrink) + kMargin) - left;
    const int top = crop.top / shrink;
    call([&] {
      jpeg_crop_scanline(&info_, &left, &width);  // Moves `left` back to a block boundary.
      if (top > 0) jpeg_skip_scanlines(&info_, top);
    });

    const std::size_t row_bytes = std::size_t{width} * kPixelBytes;
    rows_.resize(divide_up(crop.top + crop.height, shrink) - top);
    make_room(pixels, rows_.size() * row_bytes + kSlackBytes);
    for (std::size_t row = 0; row < rows_.size(); ++row) rows_[row] = &pixels[row * row_bytes];
    call([&] {
      for (std::size_t done = 0; done < rows_.size();) {
        done += jpeg_read_scanlines(&info_, &rows_[done], rows_.size() - done);
      }
    });
    if (inks) cmyk_to_rgb({pixels.data(), rows_.size() * row_bytes});

    const double scale = 1.0 / shrink;
    return {.pixels = pixels.data(),
            .row_bytes = static_cast<std::ptrdiff_t>(row_bytes),
            .columns = {crop.left * scale - left, crop.width * scale},
            .rows = {crop.top * scale - top, crop.height * scale}};
  }

 private:
  // An error jumps out of `calls`, so it must hold nothing that has a destructor.
  template <typename Calls>
  void call(const Calls& calls) {
    if (setjmp(escape_) != 0) throw_last_error();
    calls();
  }

  [[noreturn]] static void leave(j_common_ptr common) {
    std::longjmp(static_cast<JpegDecoder*>(common->client_data)->escape_, 1);
  }

  bool has_too_many_scans() const { return info_.input_scan_number > kMostJpegScans; }

  [[noreturn]] void throw_last_error() {
    if (has_too_many_scans()) {
      throw CorruptData("it has more than the limit of " + std::to_string(kMostJpegScans) + " scans");
    }
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
    throw CorruptData(message.data());
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  std::vector<std::uint8_t*> rows_;
};

}  // namespace

std::unique_ptr<FormatDecoder> make_jpeg_decoder() { return std::make_unique<JpegDecoder>(); }

}  // namespace trawl::worker::data
