#include "worker/data/images/resizer.h"

#include <cmath>

#include "tests/worker/data/loading.h"
#include "worker/data/images/crop.h"

namespace trawl::worker::data {
namespace {

// The same noise, interleaved and in planes.
struct NoiseImage {
  NoiseImage(int width, int height)
      : width(width),
        pixels(width * height * kPixelBytes + kSlackBytes),
        planes(width * height * 3 + kSlackBytes) {
    Random random(7);
    for (int at = 0; at < width * height * 3; ++at) {
      pixels[at % (width * height) * kPixelBytes + at / (width * height)] = planes[at] = random.below(256);
    }
  }

  Region region(const Crop& crop, bool planar) const {
    return {planar ? planes.data() : pixels.data(),
            planar ? width : width * kPixelBytes,
            extent_of(crop.left, crop.width),
            extent_of(crop.top, crop.height),
            planar,
            (std::ssize(planes) - kSlackBytes) / 3};
  }
  double at(int x, int y, int channel) const { return pixels[(y * width + x) * kPixelBytes + channel]; }

  int width;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> planes;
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

// In levels, by channel, row and column, whatever the format. Checks that nothing past the sample is written.
std::vector<double> resized_levels(Resizer& resizer, const Region& region, bool flip,
                                   const DatasetInfo& info) {
  constexpr std::byte kUntouched{0xA5};
  std::vector<std::byte> output(info.input.bytes() + 128, kUntouched);
  resizer.resize(region, flip, canvas_for(info, output.data()));
  EXPECT_EQ(std::count(output.end() - 128, output.end(), kUntouched), 128);

  const std::vector<float> floats = values_of<float>(output);
  const std::size_t channels = info.input.shape[0];
  const std::size_t pixels = info.input.elements() / channels;
  std::vector<double> levels;
  for (std::size_t channel = 0; channel < channels; ++channel) {
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      const std::size_t at =
          info.format.channels_last ? pixel * channels + channel : channel * pixels + pixel;
      levels.push_back(info.format.uint8 ? std::to_integer<int>(output[at])
                                         : (1.0 * floats[at] - info.normalization.offset[channel]) /
                                               info.normalization.scale[channel]);
    }
  }
  return levels;
}

void expect_every_form_matches(Resizer& resizer, const NoiseImage& image, const Crop& crop, int size,
                               bool flip) {
  std::vector<double> expected(3 * size * size);
  for (int at = 0; at < 3 * size * size; ++at) {
    const int x = flip ? size - 1 - at % size : at % size;
    expected[at] = filtered(image, crop, size, x, at / size % size, at / (size * size));
  }
  for (int form = 0; form < 16; ++form) {
    const ImageFormat format{.uint8 = (form & 1) != 0, .channels_last = (form & 2) != 0};
    const DatasetInfo info = describe_images((form & 4) != 0 ? 1 : 3, {size, size}, 1, format);
    const std::vector<double> levels =
        resized_levels(resizer, image.region(crop, (form & 8) != 0), flip, info);
    double worst = 0;
    for (std::size_t at = 0; at < levels.size(); ++at)
      worst = std::max(worst, std::abs(levels[at] - expected[at]));
    // Half a level is lost in rounding between the passes, and as much again in rounding to bytes.
    EXPECT_LT(worst, format.uint8 ? 1.07 : 0.57) << "form " << form;
  }
}

TEST(Resizer, EveryKernelGivesTheTriangleFilterInEveryFormat) {
  const NoiseImage image(150, 90);
  for (const ResizeKernels* kernels : {&portable_kernels(), &fastest_kernels()}) {
    Resizer resizer(*kernels);
    bool flip = false;
    for (const int size : {8, 16, 21}) {
      for (const Crop& crop :
           {Crop{0, 0, 150, 90}, Crop{149, 89, 1, 1}, Crop{3, 5, 16, 16}, Crop{101, 2, 49, 7},
            Crop{9, 9, 5, 70}, Crop{40, 41, 31, 33}, Crop{73, 60, 77, 30}}) {
        SCOPED_TRACE(testing::Message() << kernels->name << ", " << crop.width << " to " << size);
        flip = !flip;
        expect_every_form_matches(resizer, image, crop, size, flip);
      }
    }
  }
}

TEST(Resizer, AFlatColourSurvivesAnyScale) {
  constexpr int kLength = 20000;
  for (const int level : {0, 101, 255}) {
    const std::vector<std::uint8_t> flat(kLength + kSlackBytes, level);
    for (const int length : {1, 8, 13, 60, 70, kLength}) {
      Resizer resizer;
      const Region wide{flat.data(), 0, extent_of(0, length), extent_of(0, 3), true};
      const Region tall{flat.data(), 0, extent_of(0, 3), extent_of(0, length), true};
      for (const Region& region : {wide, tall}) {
        EXPECT_THAT(resized_levels(resizer, region, false, describe_images(3, {8, 8}, 1, {.uint8 = true})),
                    Each(level));
      }
    }
  }
}

TEST(Resizer, VectorCodeIsChosenByTheProcessorThatRuns) {
  std::ifstream cpu("/proc/cpuinfo");
  const std::vector<std::string> words{std::istream_iterator<std::string>(cpu), {}};
  const bool capable = std::ranges::count(words, "avx2") > 0 && std::ranges::count(words, "fma") > 0;
  EXPECT_EQ(fastest_kernels().name, capable ? "avx2" : "portable");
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
}  // namespace trawl::worker::data
