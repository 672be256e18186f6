// The values that decoding and resizing pass between them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace trawl::worker {

// Red, green, blue and a spare byte: a power of two suits vector code.
inline constexpr int kPixelBytes = 4;
// Vector code may read this many pixels past the end of an image's last row.
inline constexpr int kSlackPixels = 8;

struct Size {
  int width = 0;
  int height = 0;
};

struct Crop {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

// A stretch of one axis, in pixels. It is fractional when the image was shrunk while it was decoded.
struct Extent {
  double start = 0;
  double length = 0;
};

// Borrowed pixels, and the part of them that is wanted.
struct Region {
  const std::uint8_t* pixels = nullptr;
  std::ptrdiff_t row_bytes = 0;
  Extent columns;
  Extent rows;
};

// A byte becomes byte * scale + offset, per channel.
struct Normalization {
  std::array<float, 3> scale{};
  std::array<float, 3> offset{};

  // `mean` and `deviation` are on the scale 0 to 1, as in torchvision.
  static constexpr Normalization of(std::array<float, 3> mean, std::array<float, 3> deviation) {
    Normalization result;
    for (std::size_t channel = 0; channel < mean.size(); ++channel) {
      result.scale[channel] = 1 / (255 * deviation[channel]);
      result.offset[channel] = -mean[channel] / deviation[channel];
    }
    return result;
  }
};

inline constexpr Normalization kImageNetNormalization =
    Normalization::of({0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F});

}  // namespace trawl::worker
