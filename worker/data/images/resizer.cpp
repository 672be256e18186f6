#include "worker/data/images/resizer.h"

#include <algorithm>

namespace trawl::worker::data {
namespace {

// A load that straddles two recent stores has to wait for them, so rows are blended a few ahead.
constexpr int kStripRows = 4;

}  // namespace

void Resizer::resize(const Region& source, bool flip, const Canvas& canvas) {
  prepare({source.columns, source.rows, canvas.size.width, canvas.size.height, flip});
  const auto strip_row = [this](int row) { return PlanarRow{&strip_[row * 3 * plane_bytes_], plane_bytes_}; };
  // Rows are blended first: that pass is contiguous, and its result stays in the first-level cache.
  for (int top = 0; top < canvas.size.height; top += kStripRows) {
    const int rows = std::min(kStripRows, canvas.size.height - top);
    for (int row = 0; row < rows; ++row) blend_row(source, canvas.channels, top + row, strip_row(row));
    for (int row = 0; row < rows; ++row) kernels_.write_row(strip_row(row), plan_, canvas, top + row);
  }
}

void Resizer::prepare(const Geometry& geometry) {
  if (geometry == geometry_) return;
  columns_.build(geometry.columns, geometry.width, geometry.flip);
  rows_.build(geometry.rows, geometry.height, false);
  plan_.build(columns_);
  // Taps of weight zero reach past the row's end.
  plane_bytes_ = (columns_.inputs + 2 * plan_.tap_pairs + kScratchSlackBytes) / kSlackBytes * kSlackBytes;
  strip_.resize(kStripRows * 3 * plane_bytes_);
  blended_.resize(columns_.inputs * kPixelBytes + kScratchSlackBytes);
  geometry_ = geometry;
}

void Resizer::blend_row(const Region& source, int channels, int y, PlanarRow planes) {
  const std::uint8_t* top = source.pixels + (rows_.origin + rows_.first[y]) * source.row_bytes;
  if (source.planar) {
    for (int channel = 0; channel < channels; ++channel) {
      kernels_.blend_rows(top + channel * source.plane_bytes + columns_.origin, source.row_bytes,
                          rows_.weights_of(y), columns_.inputs, planes.start + channel * planes.plane_bytes);
    }
  } else {
    kernels_.blend_rows(top + columns_.origin * kPixelBytes, source.row_bytes, rows_.weights_of(y),
                        columns_.inputs * kPixelBytes, blended_.data());
    kernels_.split_channels(blended_.data(), columns_.inputs, planes);
  }
}

}  // namespace trawl::worker::data
