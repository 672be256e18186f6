// The weights of an antialiased bilinear resize along one axis: the triangle filter that Pillow uses.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/data/images/image.h"

namespace trawl::worker::data {

// An output's weights add up to exactly 1 << kWeightBits, so a flat colour stays as it is.
inline constexpr int kWeightBits = 14;

struct ResizeFilter {
  // Reuses the vectors. With `reversed`, output 0 comes from the far end, which makes a flip free.
  void build(Extent source, int outputs, bool reversed);

  std::span<const std::int16_t> weights_of(int output) const {
    return {&weights[static_cast<std::size_t>(output) * stride], static_cast<std::size_t>(count[output])};
  }

  // The source pixels that are read.
  int origin = 0;
  int inputs = 0;
  // Output i blends count[i] pixels from origin + first[i].
  std::vector<int> first;
  std::vector<int> count;
  // The largest count, and the distance between one output's weights and the next's, which zeros fill.
  int most_taps = 0;
  int stride = 0;
  std::vector<std::int16_t> weights;
};

}  // namespace trawl::worker::data
