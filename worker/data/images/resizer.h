// Antialiased resize, flip, normalisation and the choice of layout, in one pass over the output.
#pragma once

#include <vector>

#include "worker/data/images/resize_kernels.h"

namespace trawl::worker::data {

// One per thread; it reuses its tables.
class Resizer {
 public:
  explicit Resizer(const ResizeKernels& kernels = fastest_kernels()) : kernels_(kernels) {}

  // A canvas of one channel takes the source's first.
  void resize(const Region& source, bool flip, const Canvas& canvas);

 private:
  // What the filters were built for. Images of one size that are not cropped all have the same.
  struct Geometry {
    Extent columns;
    Extent rows;
    int width = 0;
    int height = 0;
    bool flip = false;

    bool operator==(const Geometry&) const = default;
  };

  void prepare(const Geometry& geometry);
  void blend_row(const Region& source, int channels, int y, PlanarRow planes);

  ResizeKernels kernels_;
  Geometry geometry_;
  ResizeFilter columns_;
  ResizeFilter rows_;
  ColumnPlan plan_;
  std::ptrdiff_t plane_bytes_ = 0;
  std::vector<std::uint8_t> blended_;
  std::vector<std::uint8_t> strip_;
};

}  // namespace trawl::worker::data
