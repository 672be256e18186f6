// The inner loops of the resize, in one version per instruction set. The choice is made at run time, because
// the node that builds is often not the node that runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "worker/data/image.h"

namespace trawl::worker {

// Kernels take this many output pixels at a time; their tables are padded to a multiple of it.
inline constexpr int kBlockPixels = 8;

// How one blended row becomes one row of each output plane.
struct RowPlan {
  int outputs = 0;
  int channels = 0;
  std::ptrdiff_t plane_floats = 0;
  // Output i blends 2 * tap_pairs pixels from first[i].
  const int* first = nullptr;
  int tap_pairs = 0;
  // Ordered by block, pair, output and tap; each is repeated for the four values of a pixel.
  const float* weights = nullptr;
  Normalization normalization;
};

struct ResizeKernels {
  std::string_view name;
  // blended[i] = the weighted sum of byte i of consecutive rows. May round `bytes` up by kSlackPixels.
  void (*blend_rows)(const std::uint8_t* top, std::ptrdiff_t row_bytes, std::span<const float> weights,
                     int bytes, float* blended);
  void (*write_row)(const float* blended, const RowPlan& plan, float* output);
};

const ResizeKernels& portable_kernels();
// Null where the processor lacks AVX2 or FMA.
const ResizeKernels* avx2_kernels();

inline const ResizeKernels& fastest_kernels() {
  const ResizeKernels* avx2 = avx2_kernels();
  return avx2 != nullptr ? *avx2 : portable_kernels();
}

}  // namespace trawl::worker
