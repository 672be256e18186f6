#include "worker/data/images/crop.h"

#include <algorithm>
#include <cmath>

namespace trawl::worker::data {
namespace {

constexpr double kLeastArea = 0.08;
constexpr double kWidestRatio = 4.0 / 3.0;
constexpr int kAttempts = 10;

int nearest(double pixels) { return static_cast<int>(std::lround(pixels)); }

}  // namespace

Crop random_crop(Size image, Random& random) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double area = random.uniform(kLeastArea, 1) * image.width * image.height;
    const double ratio = std::pow(kWidestRatio, random.uniform(-1, 1));
    const int width = nearest(std::sqrt(area * ratio));
    const int height = nearest(std::sqrt(area / ratio));
    if (width > 0 && width <= image.width && height > 0 && height <= image.height) {
      return {random.below(image.width - width + 1), random.below(image.height - height + 1), width, height};
    }
  }
  // A very long image rarely fits a draw: take the largest central crop of an allowed ratio.
  const int width = std::min(image.width, nearest(image.height * kWidestRatio));
  const int height = std::min(image.height, nearest(image.width * kWidestRatio));
  return {(image.width - width) / 2, (image.height - height) / 2, width, height};
}

View choose_view(Size image, bool transforms, Random& random) {
  if (transforms) return {random_crop(image, random), random.below(2) == 1};
  const int side = std::min(image.width, image.height);
  return {{(image.width - side) / 2, (image.height - side) / 2, side, side}};
}

}  // namespace trawl::worker::data
