#include "worker/data/images/column_plan.h"

#include <algorithm>
#include <cstring>

namespace trawl::worker::data {

void ColumnPlan::build(const ResizeFilter& filter) {
  constexpr int kHalf = kBlockPixels / 2;
  // Bytes 0 and 1 of the window, each followed by a zero.
  constexpr std::uint32_t kFirstPair = 0x80018000;
  const int outputs = static_cast<int>(filter.first.size());
  tap_pairs = (filter.most_taps + 1) / 2;
  blocks.resize((outputs + kBlockPixels - 1) / kBlockPixels);
  weights.resize(blocks.size() * tap_pairs * kBlockPixels * 2);

  int farthest = 0;
  int x = 0;
  std::int16_t* block_weights = weights.data();
  for (ColumnBlock& block : blocks) {
    for (int i = 0; i < kBlockPixels; ++i, ++x) {
      const int output = std::min(x, outputs - 1);
      block.first[i] = filter.first[output];
      const std::int16_t* taps = filter.weights_of(output).data();
      for (int pair = 0; pair < tap_pairs; ++pair) {
        std::memcpy(block_weights + (pair * kBlockPixels + i) * 2, taps + pair * 2, 2 * sizeof(*taps));
      }
    }
    block_weights += tap_pairs * kBlockPixels * 2;
    // A flipped image runs the other way.
    block.window = {std::min(block.first[0], block.first[kHalf - 1]),
                    std::min(block.first[kHalf], block.first[kBlockPixels - 1])};
    for (int i = 0; i < kBlockPixels; ++i) {
      const int offset = block.first[i] - block.window[i / kHalf];
      block.shuffle[i] = kFirstPair + offset * 0x00010001U;
      farthest = std::max(farthest, offset + 1);
    }
  }
  fits_windows = farthest < kWindowBytes;
}

}  // namespace trawl::worker::data
