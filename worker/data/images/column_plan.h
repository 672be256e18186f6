// A filter along rows, laid out for kernels that make a block of output pixels at a time.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "worker/data/images/resize_filter.h"

namespace trawl::worker::data {

inline constexpr int kBlockPixels = 8;
// Half a block takes its pixels from one load of this many bytes, where they lie close enough.
inline constexpr int kWindowBytes = 16;

struct ColumnBlock {
  // Each output's first pixel.
  std::array<std::int32_t, kBlockPixels> first;
  // The byte shuffle that widens each output's first two pixels, out of its half's window, to 16 bits.
  std::array<std::uint32_t, kBlockPixels> shuffle;
  // Where the window of each half starts.
  std::array<std::int32_t, 2> window;
};

struct ColumnPlan {
  // Reuses the vectors. A last block that is not full repeats its last output.
  void build(const ResizeFilter& filter);

  std::vector<ColumnBlock> blocks;
  int tap_pairs = 0;
  // Ordered by block, pair, output and tap.
  std::vector<std::int16_t> weights;
  // False when the image shrinks so much that the windows are of no use.
  bool fits_windows = false;
};

}  // namespace trawl::worker::data
