// The values that decoding and resizing pass between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "worker/data/loading/sample.h"

namespace trawl::worker::data {

using Bytes = std::span<const std::uint8_t>;

// Decoders write red, green, blue and a spare byte: a power of two suits vector code.
inline constexpr int kPixelBytes = 4;
// Vector code may read this far past the end of an image's last row.
inline constexpr int kSlackBytes = 32;

// A stretch of one axis, in pixels. It is fractional when the image was shrunk while it was decoded.
struct Extent {
  double start = 0;
  double length = 0;

  bool operator==(const Extent&) const = default;
};

// Borrowed pixels, and the part of them that is wanted.
struct Region {
  const std::uint8_t* pixels = nullptr;
  std::ptrdiff_t row_bytes = 0;
  Extent columns;
  Extent rows;
  // Either kPixelBytes to a pixel, or a plane for each channel, `plane_bytes` apart.
  bool planar = false;
  std::ptrdiff_t plane_bytes = 0;
};

inline Extent extent_of(int start, int length) {
  return {static_cast<double>(start), static_cast<double>(length)};
}

// Where a resized image goes.
struct Canvas {
  std::byte* start = nullptr;
  Size size;
  // 1 or 3.
  int channels = 0;
  bool uint8 = false;
  // The three channels of a pixel lie together, and `plane_bytes` is not used.
  bool interleaved = false;
  std::ptrdiff_t row_bytes = 0;
  std::ptrdiff_t plane_bytes = 0;
  // For floats only.
  Normalization normalization;
};

inline Canvas canvas_for(const DatasetInfo& info, std::byte* sample) {
  const int channels = static_cast<int>(info.input.shape[0]);
  const Size size{static_cast<int>(info.input.shape[2]), static_cast<int>(info.input.shape[1])};
  const bool interleaved = info.format.channels_last && channels > 1;
  const std::ptrdiff_t plane_row_bytes = std::ptrdiff_t{size.width} * (info.format.uint8 ? 1 : 4);
  return {.start = sample,
          .size = size,
          .channels = channels,
          .uint8 = info.format.uint8,
          .interleaved = interleaved,
          .row_bytes = plane_row_bytes * (interleaved ? channels : 1),
          .plane_bytes = plane_row_bytes * size.height,
          .normalization = info.normalization};
}

}  // namespace trawl::worker::data
