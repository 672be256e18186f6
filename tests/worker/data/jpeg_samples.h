// Writes the JPEG files that tests decode.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

// This needs <cstdio> before it.
#include <jpeglib.h>

#include "worker/data/loading/sample.h"

namespace trawl::worker {

struct JpegRecipe {
  data::Size size{40, 30};
  J_COLOR_SPACE colours = JCS_RGB;
  bool progressive = false;
  std::function<int(int x, int y, int channel)> pixel = [](int x, int y, int channel) {
    return (x * (channel + 3) + y * (7 - channel)) % 256;
  };
};

inline std::string encode_jpeg(const JpegRecipe& recipe) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long length = 0;
  jpeg_mem_dest(&info, &bytes, &length);
  const int channels = recipe.colours == JCS_GRAYSCALE ? 1 : recipe.colours == JCS_CMYK ? 4 : 3;
  info.image_width = recipe.size.width;
  info.image_height = recipe.size.height;
  info.in_color_space = recipe.colours;
  info.input_components = channels;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 95, TRUE);
  if (recipe.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  std::vector<JSAMPLE> row(recipe.size.width * channels);
  for (int y = 0; y < recipe.size.height; ++y) {
    for (int at = 0; at < recipe.size.width * channels; ++at)
      row[at] = recipe.pixel(at / channels, y, at % channels);
    JSAMPROW start = row.data();
    jpeg_write_scanlines(&info, &start, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(bytes, bytes + length);
  std::free(bytes);
  return file;
}

}  // namespace trawl::worker
