#include "worker/data/resizer.h"

#include <algorithm>

namespace trawl::worker {

Resizer::Resizer(SampleShape shape, const Normalization& normalization, const ResizeKernels& kernels)
    : shape_(shape), normalization_(normalization), kernels_(kernels) {}

void Resizer::resize(const Region& source, bool flip, float* output) {
  columns_.build(source.columns, shape_.width, flip);
  rows_.build(source.rows, shape_.height, false);
  const RowPlan plan = plan_row();
  // Taps of weight zero reach past the row's end.
  blended_.resize(static_cast<std::size_t>(columns_.inputs + 2 * plan.tap_pairs + kSlackPixels) *
                  kPixelBytes);

  // Rows are blended first: that pass is contiguous, and its result stays in the first-level cache.
  const std::uint8_t* corner =
      source.pixels + rows_.origin * source.row_bytes + columns_.origin * kPixelBytes;
  for (int y = 0; y < shape_.height; ++y, output += shape_.width) {
    kernels_.blend_rows(corner + rows_.first[y] * source.row_bytes, source.row_bytes,
                        {rows_.weights_of(y), static_cast<std::size_t>(rows_.count[y])},
                        columns_.inputs * kPixelBytes, blended_.data());
    kernels_.write_row(blended_.data(), plan, output);
  }
}

RowPlan Resizer::plan_row() {
  const int tap_pairs = (columns_.most_taps + 1) / 2;
  const int padded = (shape_.width + kBlockPixels - 1) / kBlockPixels * kBlockPixels;
  columns_.first.resize(padded, 0);
  spread_weights_.resize(static_cast<std::size_t>(padded) * tap_pairs * 2 * kPixelBytes);
  float* spread = spread_weights_.data();
  for (int block = 0; block < padded; block += kBlockPixels) {
    for (int pair = 0; pair < tap_pairs; ++pair) {
      for (int x = block; x < block + kBlockPixels; ++x) {
        const float* weights = columns_.weights_of(std::min(x, shape_.width - 1)) + 2 * pair;
        spread = std::fill_n(spread, kPixelBytes, weights[0]);
        spread = std::fill_n(spread, kPixelBytes, weights[1]);
      }
    }
  }
  return {.outputs = shape_.width,
          .channels = shape_.channels,
          .plane_floats = std::ptrdiff_t{shape_.width} * shape_.height,
          .first = columns_.first.data(),
          .tap_pairs = tap_pairs,
          .weights = spread_weights_.data(),
          .normalization = normalization_};
}

}  // namespace trawl::worker
