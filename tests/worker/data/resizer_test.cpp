#include "worker/data/resizer.h"

#include <cmath>

#include "tests/worker/support.h"
#include "worker/data/random_crop.h"

namespace trawl::worker {
namespace {

constexpr Normalization kUnchanged{{1, 1, 1}, {0, 0, 0}};

struct NoiseImage {
  NoiseImage(int width, int height) : width(width), bytes((width * height + kSlackPixels) * kPixelBytes) {
    Random random(7);
    for (std::uint8_t& byte : bytes) byte = random.below(256);
  }

  Region region(const Crop& crop) const {
    return {bytes.data(),
            width * kPixelBytes,
            {1.0 * crop.left, 1.0 * crop.width},
            {1.0 * crop.top, 1.0 * crop.height}};
  }
  double at(int x, int y, int channel) const { return bytes[(y * width + x) * kPixelBytes + channel]; }

  int width;
  std::vector<std::uint8_t> bytes;
};

double triangle(int input, int inputs, int output, int outputs) {
  const double step = 1.0 * inputs / outputs;
  return std::max(0.0, 1 - std::abs(input + 0.5 - (output + 0.5) * step) / std::max(step, 1.0));
}

// The definition: every pixel of the crop, weighted in two dimensions at once.
double filtered(const NoiseImage& image, const Crop& crop, int size, int x, int y, int channel) {
  double sum = 0;
  double total_weight = 0;
  for (int row = 0; row < crop.height; ++row) {
    const double row_weight = triangle(row, crop.height, y, size);
    for (int column = 0; row_weight > 0 && column < crop.width; ++column) {
      const double weight = row_weight * triangle(column, crop.width, x, size);
      sum += weight * image.at(crop.left + column, crop.top + row, channel);
      total_weight += weight;
    }
  }
  return sum / total_weight;
}

void expect_filter_matches(const ResizeKernels& kernels, int size) {
  const NoiseImage image(150, 90);
  const SampleShape shape{3, size, size};
  Resizer resizer(shape, kImageNetNormalization, kernels);
  bool flip = false;
  for (const Crop& crop : {Crop{0, 0, 150, 90}, Crop{149, 89, 1, 1}, Crop{3, 5, 16, 16}, Crop{101, 2, 49, 7},
                           Crop{9, 9, 5, 70}, Crop{40, 41, 31, 33}}) {
    flip = !flip;
    std::vector<float> output(shape.floats());
    resizer.resize(image.region(crop), flip, output.data());
    for (int at = 0; at < 3 * size * size; ++at) {
      const int x = flip ? size - 1 - at % size : at % size;
      const int channel = at / (size * size);
      const double expected =
          filtered(image, crop, size, x, at / size % size, channel) * kImageNetNormalization.scale[channel] +
          kImageNetNormalization.offset[channel];
      ASSERT_NEAR(output[at], expected, 1e-4) << kernels.name << ", width " << crop.width << ", value " << at;
    }
  }
}

TEST(Resizer, EveryKernelGivesTheTriangleFilterFlippedAndNormalised) {
  for (const int size : {8, 16, 21}) {
    expect_filter_matches(portable_kernels(), size);
    expect_filter_matches(fastest_kernels(), size);
  }
}

TEST(Resizer, WritesNothingPastItsSample) {
  const SampleShape shape{1, 9, 9};
  std::vector<float> output(4 * shape.floats(), -1);
  Resizer(shape, kUnchanged).resize(NoiseImage(20, 20).region({0, 0, 20, 20}), false, output.data());
  EXPECT_EQ(std::ranges::count(output, -1), 3 * shape.floats());
}

TEST(RandomCrop, SpansTheAllowedAreasAndRatios) {
  Random random(1);
  std::vector<double> areas;
  std::vector<double> ratios;
  for (int draw = 0; draw < 2000; ++draw) {
    const Crop crop = random_crop({500, 500}, random);
    areas.push_back(crop.width * crop.height / 250000.0);
    ratios.push_back(1.0 * crop.width / crop.height);
  }
  EXPECT_NEAR(std::ranges::min(areas), 0.08, 0.005);
  EXPECT_GT(std::ranges::max(areas), 0.95);
  EXPECT_NEAR(std::ranges::min(ratios), 3.0 / 4, 0.01);
  EXPECT_NEAR(std::ranges::max(ratios), 4.0 / 3, 0.01);
}

TEST(RandomCrop, StaysInsideImagesOfAnyShape) {
  Random random(1);
  for (const Size image : {Size{1, 1}, Size{2, 3}, Size{1, 900}, Size{65500, 4}, Size{65500, 65500}}) {
    for (int draw = 0; draw < 200; ++draw) {
      const Crop crop = random_crop(image, random);
      ASSERT_TRUE(crop.left >= 0 && crop.width > 0 && crop.left + crop.width <= image.width);
      ASSERT_TRUE(crop.top >= 0 && crop.height > 0 && crop.top + crop.height <= image.height);
    }
  }
}

}  // namespace
}  // namespace trawl::worker
