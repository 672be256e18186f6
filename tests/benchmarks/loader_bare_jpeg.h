// The least that any loader built on libjpeg-turbo must do: decode the crop, and nothing else.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdio>
#include <stdexcept>
#include <vector>

// This needs <cstdio> before it.
#include <jpeglib.h>

#include "worker/data/loading/sample.h"

namespace trawl::worker::data {

// It shares no code with the loader's decoder. An error in a file ends the program.
class BareJpeg {
 public:
  BareJpeg() {
    info_.err = jpeg_std_error(&errors_);
    jpeg_create_decompress(&info_);
  }
  BareJpeg(const BareJpeg&) = delete;
  BareJpeg& operator=(const BareJpeg&) = delete;
  ~BareJpeg() { jpeg_destroy_decompress(&info_); }

  void decode(const EncodedImage& image, int output_size) {
    if (image.jpeg.empty()) throw std::runtime_error("the benchmark needs JPEG files in grey or YCbCr only");
    jpeg_mem_src(&info_, image.jpeg.data(), image.jpeg.size());
    jpeg_read_header(&info_, TRUE);
    // The library's quickest colour conversion.
    info_.out_color_space = JCS_EXT_RGBX;
    // It may shrink a very large crop, exactly where the loader does.
    const int side = std::min(image.crop.width, image.crop.height);
    const int shrink = static_cast<int>(std::bit_floor<unsigned>(std::clamp(side / (2 * output_size), 1, 8)));
    info_.scale_num = 1;
    info_.scale_denom = shrink;
    jpeg_start_decompress(&info_);
    JDIMENSION left = image.crop.left / shrink;
    JDIMENSION width = image.crop.width / shrink;
    jpeg_crop_scanline(&info_, &left, &width);
    if (image.crop.top >= shrink) jpeg_skip_scanlines(&info_, image.crop.top / shrink);

    const std::size_t row_bytes = std::size_t{width} * info_.output_components;
    rows_.resize(image.crop.height / shrink);
    if (pixels_.size() < rows_.size() * row_bytes) pixels_.resize(rows_.size() * row_bytes);
    for (std::size_t row = 0; row < rows_.size(); ++row) rows_[row] = &pixels_[row * row_bytes];
    for (std::size_t done = 0; done < rows_.size();) {
      done += jpeg_read_scanlines(&info_, &rows_[done], rows_.size() - done);
    }
    jpeg_abort_decompress(&info_);
  }

 private:
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::vector<JSAMPLE> pixels_;
  std::vector<JSAMPROW> rows_;
};

}  // namespace trawl::worker::data
