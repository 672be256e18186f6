// The weights of an antialiased bilinear resize along one axis: the triangle filter that Pillow uses.
#pragma once

#include <vector>

#include "worker/data/image.h"

namespace trawl::worker {

struct ResizeFilter {
  // Reuses the vectors. With `reversed`, output 0 comes from the far end, which makes a flip free.
  void build(Extent source, int outputs, bool reversed);

  const float* weights_of(int output) const { return &weights[static_cast<std::size_t>(output) * stride]; }

  // The source pixels that are read.
  int origin = 0;
  int inputs = 0;
  // Output i blends count[i] pixels from origin + first[i].
  std::vector<int> first;
  std::vector<int> count;
  // The largest count, and the distance between one output's weights and the next's, which zeros fill.
  int most_taps = 0;
  int stride = 0;
  std::vector<float> weights;
};

}  // namespace trawl::worker
