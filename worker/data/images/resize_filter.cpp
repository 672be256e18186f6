#include "worker/data/images/resize_filter.h"

#include <algorithm>
#include <cmath>

namespace trawl::worker::data {

void ResizeFilter::build(Extent source, int outputs, bool reversed) {
  const double step = source.length / outputs;
  // Widening the triangle when shrinking is what antialiases.
  const double radius = std::max(step, 1.0);
  origin = static_cast<int>(source.start);
  inputs = static_cast<int>(std::ceil(source.start + source.length)) - origin;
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
    const auto height_at = [&](int tap) { return radius - std::abs(low + tap - centre); };
    double total = 0;
    for (int tap = 0; tap < taps; ++tap) total += height_at(tap);
    const double scale = (1 << kWeightBits) / total;

    // Rounding the running sum, and not each weight, keeps the total exact.
    std::int16_t* row = &weights[static_cast<std::size_t>(output) * stride];
    double sum_and_a_half = 0.5;
    int given = 0;
    for (int tap = 0; tap < taps; ++tap) {
      sum_and_a_half += height_at(tap) * scale;
      const int due = static_cast<int>(sum_and_a_half);
      row[tap] = static_cast<std::int16_t>(due - given);
      given = due;
    }
    first[output] = low;
    count[output] = row[taps - 1] == 0 ? taps - 1 : taps;
  }
  most_taps = std::ranges::max(count);
}

}  // namespace trawl::worker::data
