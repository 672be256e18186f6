// Plain loops, shaped so that the compiler vectorises them for its baseline (SSE2, NEON).
#include <algorithm>
#include <array>

#include "worker/data/resize_kernels.h"

namespace trawl::worker {
namespace {

void blend_rows(const std::uint8_t* top, std::ptrdiff_t row_bytes, std::span<const float> weights, int bytes,
                float* blended) {
  std::fill_n(blended, bytes, 0.0F);
  for (const float weight : weights) {
    for (int at = 0; at < bytes; ++at) blended[at] += weight * static_cast<float>(top[at]);
    top += row_bytes;
  }
}

void write_row(const float* blended, const RowPlan& plan, float* output) {
  constexpr int kPair = 2 * kPixelBytes;
  for (int x = 0; x < plan.outputs; ++x) {
    const int within = x % kBlockPixels;
    const float* weights = plan.weights + ((x - within) * plan.tap_pairs + within) * kPair;
    const float* pixels = blended + plan.first[x] * kPixelBytes;
    std::array<float, kPair> sum{};
    for (int pair = 0; pair < plan.tap_pairs; ++pair, pixels += kPair, weights += kBlockPixels * kPair) {
      for (int lane = 0; lane < kPair; ++lane) sum[lane] += weights[lane] * pixels[lane];
    }
    for (int channel = 0; channel < plan.channels; ++channel) {
      output[channel * plan.plane_floats + x] =
          (sum[channel] + sum[channel + kPixelBytes]) * plan.normalization.scale[channel] +
          plan.normalization.offset[channel];
    }
  }
}

}  // namespace

const ResizeKernels& portable_kernels() {
  static constexpr ResizeKernels kKernels{"portable", blend_rows, write_row};
  return kKernels;
}

}  // namespace trawl::worker
