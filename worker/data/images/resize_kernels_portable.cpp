// Plain loops, shaped so that the compiler vectorises what it can for its baseline (SSE2, NEON).
#include <algorithm>
#include <array>

#include "worker/data/images/resize_kernels.h"

namespace trawl::worker::data {
namespace portable {
namespace {

constexpr int kHalfLevel = 1 << (kWeightBits - 1);

void blend_rows(const std::uint8_t* top, std::ptrdiff_t row_bytes, std::span<const std::int16_t> weights,
                int bytes, std::uint8_t* blended) {
  for (int at = 0; at < bytes; at += kSlackBytes) {
    std::array<std::int32_t, kSlackBytes> sums{};
    const std::uint8_t* row = top + at;
    for (const std::int16_t weight : weights) {
      for (int i = 0; i < kSlackBytes; ++i) sums[i] += weight * std::int16_t{row[i]};
      row += row_bytes;
    }
    for (int i = 0; i < kSlackBytes; ++i) blended[at + i] = (sums[i] + kHalfLevel) >> kWeightBits;
  }
}

void split_channels(const std::uint8_t* pixels, int count, PlanarRow planes) {
  for (int x = 0; x < count; ++x) {
    for (int channel = 0; channel < 3; ++channel) {
      planes.start[channel * planes.plane_bytes + x] = pixels[x * kPixelBytes + channel];
    }
  }
}

// Calls `put(x, sum)` for each output.
template <typename Put>
void filter_plane(const std::uint8_t* plane, const ColumnPlan& plan, int width, const Put& put) {
  const int tap_pairs = plan.tap_pairs;
  const std::int16_t* weights = plan.weights.data();
  int x = 0;
  for (const ColumnBlock& block : plan.blocks) {
    std::array<std::int32_t, kBlockPixels> sums{};
    for (int pair = 0; pair < tap_pairs; ++pair) {
      for (int i = 0; i < kBlockPixels; ++i, weights += 2) {
        const std::uint8_t* pixels = plane + block.first[i] + 2 * pair;
        sums[i] += weights[0] * pixels[0] + weights[1] * pixels[1];
      }
    }
    for (int i = 0; i < kBlockPixels && x < width; ++i) put(x++, sums[i]);
  }
}

void write_row(PlanarRow planes, const ColumnPlan& plan, const Canvas& canvas, int y) {
  const int step = canvas.interleaved ? canvas.channels : 1;
  const std::ptrdiff_t element_bytes = canvas.uint8 ? 1 : sizeof(float);
  for (int channel = 0; channel < canvas.channels; ++channel) {
    const std::uint8_t* plane = planes.start + channel * planes.plane_bytes;
    std::byte* row = canvas.start + y * canvas.row_bytes +
                     channel * (canvas.interleaved ? element_bytes : canvas.plane_bytes);
    const float scale = canvas.normalization.scale[channel] / (1 << kWeightBits);
    const float offset = canvas.normalization.offset[channel];
    if (canvas.uint8) {
      filter_plane(plane, plan, canvas.size.width, [=](int x, int sum) {
        row[x * step] = static_cast<std::byte>((sum + kHalfLevel) >> kWeightBits);
      });
    } else {
      filter_plane(plane, plan, canvas.size.width, [=](int x, int sum) {
        reinterpret_cast<float*>(row)[x * step] = static_cast<float>(sum) * scale + offset;
      });
    }
  }
}

}  // namespace
}  // namespace portable

const ResizeKernels& portable_kernels() {
  static constexpr ResizeKernels kKernels{"portable", portable::blend_rows, portable::split_channels,
                                          portable::write_row};
  return kKernels;
}

}  // namespace trawl::worker::data
