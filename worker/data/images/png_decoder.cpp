// PNG, through libpng if the build has it. As in Pillow's conversion to RGB, transparency and gamma are
// ignored.
#include "worker/data/images/image_decoder.h"

#ifdef TRAWL_HAS_PNG

#include <png.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "worker/data/loading/corruption.h"

namespace trawl::worker::data {
namespace {

class PngDecoder : public FormatDecoder {
 public:
  PngDecoder() = default;
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageHeader open(Bytes file) override {
    png_destroy_read_struct(&png_, &info_, nullptr);
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, leave, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    // Otherwise a truncated file would be noticed only by the crops that reach its end.
    if (text_of(file).rfind("IEND") == std::string_view::npos) {
      throw CorruptData("it is truncated: the PNG has no end marker");
    }
    unread_ = file;
    call([&] {
      png_set_read_fn(png_, this, supply);
      // ImageDecoder checks the size, with a better message.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Colour profiles and comments are not worth unzipping.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    size_ = {static_cast<int>(png_get_image_width(png_, info_)),
             static_cast<int>(png_get_image_height(png_, info_))};
    return {.size = size_};
  }

  Region decode(const Crop& crop, int /*output_size*/, std::vector<std::uint8_t>& pixels) override {
    const std::size_t row_bytes = static_cast<std::size_t>(size_.width) * kPixelBytes;
    make_room(pixels, crop.height * row_bytes + kSlackBytes);
    call([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_filler(png_, 0, PNG_FILLER_AFTER);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      const int bottom = crop.top + crop.height;
      for (int pass = 1; pass <= passes; ++pass) {
        for (int y = 0; y < (pass == passes ? bottom : size_.height); ++y) {
          const bool wanted = y >= crop.top && y < bottom;
          png_read_row(png_, wanted ? &pixels[(y - crop.top) * row_bytes] : nullptr, nullptr);
        }
      }
    });
    return {.pixels = pixels.data(),
            .row_bytes = static_cast<std::ptrdiff_t>(row_bytes),
            .columns = extent_of(crop.left, crop.width),
            .rows = extent_of(0, crop.height)};
  }

 private:
  // An error jumps out of `calls`, so it must hold nothing that has a destructor.
  template <typename Calls>
  void call(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) throw CorruptData(message_.data());
    calls();
  }

  [[noreturn]] static void leave(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void supply(png_structp png, png_bytep bytes, std::size_t count) {
    Bytes& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "it is truncated inside a PNG chunk");
    std::memcpy(bytes, unread.data(), count);
    unread = unread.subspan(count);
  }

  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  Bytes unread_;
  Size size_;
  std::array<char, 200> message_{};
};

}  // namespace

bool can_decode_png() { return true; }
std::unique_ptr<FormatDecoder> make_png_decoder() { return std::make_unique<PngDecoder>(); }

}  // namespace trawl::worker::data

#else

namespace trawl::worker::data {

bool can_decode_png() { return false; }
std::unique_ptr<FormatDecoder> make_png_decoder() { return nullptr; }

}  // namespace trawl::worker::data

#endif
