#include "tests/worker/data/jpeg_samples.h"
#include "tests/worker/data/loading.h"
#include "worker/data/images/crop.h"
#include "worker/data/images/image_decoder.h"
#include "worker/data/images/resizer.h"
#include "worker/data/sets/image_folder.h"

namespace trawl::worker::data {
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
  ImageDecoder whole_decoder;
  const Size size = whole_decoder.open(file).size;
  const Region whole = whole_decoder.decode({0, 0, size.width, size.height}, kFullSize);
  ImageDecoder decoder;
  Random random(file.size());
  for (int draw = 0; draw < crops; ++draw) {
    const Crop crop = random_crop(decoder.open(file).size, random);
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

TEST(Jpeg, ACropHasThePixelsOfAFullDecode) {
  for (const J_COLOR_SPACE colours : {JCS_RGB, JCS_GRAYSCALE, JCS_CMYK}) {
    for (const bool progressive : {false, true}) {
      for (const Size size : {Size{131, 97}, Size{17, 9}, Size{1, 1}}) {
        SCOPED_TRACE(testing::Message() << "colours " << colours << ", progressive " << progressive);
        expect_crops_match_whole(bytes_of(encode_jpeg({size, colours, progressive})), 40);
      }
    }
  }
}

TEST(Jpeg, ACropOfAPhotographHasThePixelsOfAFullDecode) {
  FOLDER_OR_SKIP(photos, "TRAWL_TEST_PHOTOS");
  CorruptionLog corruption(true);
  const auto source = open_image_folder(photos, corruption);
  ImageFetcher fetcher;
  for (std::uint64_t index = 0; index < source->size(); index += 4) {
    SCOPED_TRACE(source->name_of(index));
    expect_crops_match_whole(source->fetch(index, fetcher), 2);
  }
}

TEST(Jpeg, GreyAndCmykBecomeRgb) {
  const auto decoded = [](J_COLOR_SPACE colours, std::array<int, 4> values) {
    const std::string file =
        encode_jpeg({.colours = colours, .pixel = [&](int, int, int c) { return values[c]; }});
    ImageDecoder decoder;
    decoder.open(bytes_of(file));
    return colour_at(decoder.decode({20, 10, 4, 4}, kFullSize), 1, 1);
  };
  EXPECT_THAT(decoded(JCS_GRAYSCALE, {90}), testing::ElementsAre(90, 90, 90));
  EXPECT_THAT(decoded(JCS_CMYK, {250, 100, 0, 102}), testing::ElementsAre(100, 40, 0));
}

TEST(Jpeg, AHugeCropIsShrunkWithoutMoving) {
  const std::string file =
      encode_jpeg({.size = {1000, 900}, .pixel = [](int x, int y, int c) { return (c == 0 ? x : y) / 4; }});
  const DatasetInfo info = describe_images(3, {32, 32}, 1, {}, Normalization{});
  const Crop crop{203, 117, 797, 783};
  const auto resized = [&](int output_size, std::size_t most_row_bytes) {
    ImageDecoder decoder;
    decoder.open(bytes_of(file));
    const Region region = decoder.decode(crop, output_size);
    EXPECT_LE(region.row_bytes, most_row_bytes);
    std::vector<float> output(info.input.elements());
    Resizer().resize(region, false, canvas_for(info, reinterpret_cast<std::byte*>(output.data())));
    return output;
  };
  EXPECT_THAT(resized(32, 1000 * kPixelBytes / 8),
              testing::Pointwise(testing::FloatNear(2), resized(kFullSize, 1000 * kPixelBytes)));
}

TEST(Jpeg, EveryTruncationIsFoundWhateverTheCropAndLeavesTheDecoderUsable) {
  ImageDecoder decoder;
  for (const bool progressive : {false, true}) {
    const std::string file = encode_jpeg({.progressive = progressive});
    for (std::size_t bytes = 0; bytes < file.size(); ++bytes) {
      ASSERT_THROW(decoder.open(bytes_of(file).first(bytes)), CorruptData) << bytes;
    }
    decoder.open(bytes_of(file));
    EXPECT_EQ(decoder.decode({0, 0, 40, 30}, kFullSize).rows.length, 30);
  }
}

TEST(Jpeg, AFileWithoutTablesDoesNotBorrowThePreviousOnes) {
  const std::string whole = encode_jpeg({});
  std::string bare = whole;
  // The quantisation tables become comments.
  for (std::size_t at = 0; (at = bare.find("\xFF\xDB", at)) != std::string::npos;) bare[++at] = '\xFE';
  ImageDecoder decoder;
  decoder.open(bytes_of(whole));
  decoder.open(bytes_of(bare));
  EXPECT_THROW(decoder.decode({0, 0, 40, 30}, kFullSize), CorruptData);
}

TEST(Jpeg, AnImageBeyondTheLimitsIsRefusedFromItsHeader) {
  std::string file = encode_jpeg({});
  // The height and width in the frame's header.
  file.replace(file.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  EXPECT_THAT(error_of([&] { ImageDecoder().open(bytes_of(file)); }), HasSubstr("60000 by 60000 pixels"));
}

TEST(Jpeg, EndlessScansAreCutOff) {
  std::string file = encode_jpeg({.progressive = true});
  const std::size_t last = file.rfind("\xFF\xDA");
  const std::string scan = file.substr(last, file.size() - 2 - last);
  for (int copy = 0; copy < 600; ++copy) file.insert(last, scan);
  ImageDecoder decoder;
  decoder.open(bytes_of(file));
  EXPECT_THAT(error_of([&] { decoder.decode({0, 0, 40, 30}, kFullSize); }), HasSubstr("limit of 500 scans"));
}

}  // namespace
}  // namespace trawl::worker::data
