// Antialiased resize, flip, normalisation and the split into planes, in one pass over the output.
#pragma once

#include <vector>

#include "worker/data/dataset.h"
#include "worker/data/image.h"
#include "worker/data/resize_filter.h"
#include "worker/data/resize_kernels.h"

namespace trawl::worker {

// One per thread; it reuses its tables.
class Resizer {
 public:
  // A shape of one channel takes each pixel's first byte.
  Resizer(SampleShape shape, const Normalization& normalization,
          const ResizeKernels& kernels = fastest_kernels());

  // Writes shape.floats() values to `output`.
  void resize(const Region& source, bool flip, float* output);

 private:
  RowPlan plan_row();

  SampleShape shape_;
  Normalization normalization_;
  ResizeKernels kernels_;
  ResizeFilter columns_;
  ResizeFilter rows_;
  std::vector<float> spread_weights_;
  std::vector<float> blended_;
};

}  // namespace trawl::worker
