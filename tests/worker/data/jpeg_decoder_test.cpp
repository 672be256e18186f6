#include "worker/data/jpeg_decoder.h"

#include "tests/worker/jpeg_samples.h"
#include "tests/worker/support.h"
#include "worker/data/file_reader.h"
#include "worker/data/image_listing.h"
#include "worker/data/random_crop.h"
#include "worker/data/resizer.h"

namespace trawl::worker {
namespace {

// An output so large that the decoder never shrinks.
constexpr int kFullSize = 1 << 16;

std::span<const std::uint8_t> bytes_of(const std::string& file) {
  return {reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
}

std::array<int, 3> colour_at(const Region& region, int x, int y) {
  const std::uint8_t* pixel =
      region.pixels + y * region.row_bytes + (static_cast<int>(region.columns.start) + x) * kPixelBytes;
  return {pixel[0], pixel[1], pixel[2]};
}

void expect_crops_match_whole(std::span<const std::uint8_t> file, int crops) {
  JpegDecoder whole_decoder;
  const Size size = whole_decoder.open(file);
  const Region whole = whole_decoder.decode({0, 0, size.width, size.height}, kFullSize);
  JpegDecoder decoder;
  Random random(file.size());
  for (int draw = 0; draw < crops; ++draw) {
    const Crop crop = random_crop(decoder.open(file), random);
    const Region part = decoder.decode(crop, kFullSize);
    int differing = 0;
    for (int y = 0; y < crop.height; ++y) {
      for (int x = 0; x < crop.width; ++x) {
        differing += colour_at(part, x, y) != colour_at(whole, crop.left + x, crop.top + y) ? 1 : 0;
      }
    }
    ASSERT_EQ(differing, 0) << crop.width << "x" << crop.height << " at " << crop.left << "," << crop.top;
  }
}

TEST(JpegDecoder, ACropHasThePixelsOfAFullDecode) {
  for (const J_COLOR_SPACE colours : {JCS_RGB, JCS_GRAYSCALE, JCS_CMYK}) {
    for (const bool progressive : {false, true}) {
      for (const Size size : {Size{131, 97}, Size{17, 9}, Size{1, 1}}) {
        SCOPED_TRACE(testing::Message() << "colours " << colours << ", progressive " << progressive);
        expect_crops_match_whole(bytes_of(encode_jpeg({size, colours, progressive})), 100);
      }
    }
  }
}

TEST(JpegDecoder, ACropOfAPhotographHasThePixelsOfAFullDecode) {
  FOLDER_OR_SKIP(photos, "TRAWL_TEST_PHOTOS");
  for (const LabelledFile& photo : list_images(photos)) {
    SCOPED_TRACE(photo.path);
    expect_crops_match_whole(FileReader().read(photo.path), 2);
  }
}

TEST(JpegDecoder, GreyAndCmykBecomeRgb) {
  const auto decoded = [](J_COLOR_SPACE colours, std::array<int, 4> values) {
    const std::string file =
        encode_jpeg({.colours = colours, .pixel = [&](int, int, int c) { return values[c]; }});
    JpegDecoder decoder;
    decoder.open(bytes_of(file));
    return colour_at(decoder.decode({20, 10, 4, 4}, kFullSize), 1, 1);
  };
  EXPECT_THAT(decoded(JCS_GRAYSCALE, {90}), testing::ElementsAre(90, 90, 90));
  EXPECT_THAT(decoded(JCS_CMYK, {250, 100, 0, 102}), testing::ElementsAre(100, 40, 0));
}

TEST(JpegDecoder, AHugeCropIsShrunkWithoutMoving) {
  const std::string file =
      encode_jpeg({.size = {1000, 900}, .pixel = [](int x, int y, int c) { return (c == 0 ? x : y) / 4; }});
  const SampleShape shape{3, 32, 32};
  const Crop crop{203, 117, 797, 783};
  const auto resized = [&](int output_size, std::size_t most_row_bytes) {
    JpegDecoder decoder;
    decoder.open(bytes_of(file));
    const Region region = decoder.decode(crop, output_size);
    EXPECT_LE(region.row_bytes, most_row_bytes);
    std::vector<float> output(shape.floats());
    Resizer(shape, {{1, 1, 1}, {}}).resize(region, false, output.data());
    return output;
  };
  EXPECT_THAT(resized(shape.width, 1000 * kPixelBytes / 8),
              testing::Pointwise(testing::FloatNear(2), resized(kFullSize, 1000 * kPixelBytes)));
}

TEST(JpegDecoder, EveryTruncationIsAnErrorThatLeavesTheDecoderUsable) {
  JpegDecoder decoder;
  for (const bool progressive : {false, true}) {
    const std::string file = encode_jpeg({.progressive = progressive});
    const auto decode_first = [&](std::size_t bytes) {
      decoder.open(bytes_of(file).first(bytes));
      decoder.decode({0, 0, 40, 30}, kFullSize);
    };
    // The last two bytes only mark the end.
    for (std::size_t bytes = 0; bytes + 2 < file.size(); ++bytes) {
      ASSERT_THROW(decode_first(bytes), std::runtime_error) << bytes;
    }
    EXPECT_NO_THROW(decode_first(file.size()));
  }
}

}  // namespace
}  // namespace trawl::worker
