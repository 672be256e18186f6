#include "worker/data/resize_filter.h"

#include <algorithm>
#include <cmath>

namespace trawl::worker {

void ResizeFilter::build(Extent source, int outputs, bool reversed) {
  const double step = source.length / outputs;
  // Widening the triangle when shrinking is what antialiases.
  const double radius = std::max(step, 1.0);
  const double slope = 1 / radius;
  origin = static_cast<int>(source.start);
  inputs = static_cast<int>(std::ceil(source.start + source.length)) - origin;
  most_taps = 0;
  stride = 2 * static_cast<int>(std::ceil(radius)) + 2;
  first.resize(outputs);
  count.resize(outputs);
  weights.assign(static_cast<std::size_t>(outputs) * stride, 0);

  for (int output = 0; output < outputs; ++output) {
    // In units where pixel i lies at i.
    const double centre =
        source.start - origin + ((reversed ? outputs - 1 - output : output) + 0.5) * step - 0.5;
    const int low = std::max(0, static_cast<int>(centre - radius + 1));
    const int taps = std::min(inputs, static_cast<int>(centre + radius + 1)) - low;
    float* row = &weights[static_cast<std::size_t>(output) * stride];
    float sum = 0;
    for (int tap = 0; tap < taps; ++tap) {
      row[tap] = static_cast<float>(1 - std::abs(low + tap - centre) * slope);
      sum += row[tap];
    }
    const float inverse = 1 / sum;
    for (int tap = 0; tap < taps; ++tap) row[tap] *= inverse;
    first[output] = low;
    count[output] = taps;
    most_taps = std::max(most_taps, taps);
  }
}

}  // namespace trawl::worker
