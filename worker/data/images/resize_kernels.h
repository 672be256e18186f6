// The inner loops of the resize, in one version per instruction set. The choice is made at run time, because
// the node that builds is often not the node that runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "worker/data/images/column_plan.h"
#include "worker/data/images/image.h"

namespace trawl::worker::data {

// A kernel may read and write this far past the end of a row of scratch memory.
inline constexpr int kScratchSlackBytes = 128;

// One row of an image in scratch memory, a plane for each channel.
struct PlanarRow {
  std::uint8_t* start = nullptr;
  std::ptrdiff_t plane_bytes = 0;
};

struct ResizeKernels {
  std::string_view name;
  // blended[i] = the weighted sum of byte i of consecutive rows.
  void (*blend_rows)(const std::uint8_t* top, std::ptrdiff_t row_bytes, std::span<const std::int16_t> weights,
                     int bytes, std::uint8_t* blended);
  // From kPixelBytes to a pixel into three planes.
  void (*split_channels)(const std::uint8_t* pixels, int count, PlanarRow planes);
  // Filters `planes` along the row into row `y` of the canvas.
  void (*write_row)(PlanarRow planes, const ColumnPlan& plan, const Canvas& canvas, int y);
};

const ResizeKernels& portable_kernels();
// Null where the processor lacks AVX2 or FMA.
const ResizeKernels* avx2_kernels();

inline const ResizeKernels& fastest_kernels() {
  const ResizeKernels* avx2 = avx2_kernels();
  return avx2 != nullptr ? *avx2 : portable_kernels();
}

}  // namespace trawl::worker::data
