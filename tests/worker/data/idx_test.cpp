#include "tests/worker/data/loading.h"

namespace trawl::worker::data {
namespace {

std::string idx_file(const std::vector<std::uint32_t>& dimensions, const std::vector<int>& values) {
  std::string file = {0, 0, 8, static_cast<char>(dimensions.size())};
  for (const std::uint32_t length : dimensions) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(length >> shift);
  }
  return file.append(values.begin(), values.end());
}

class IdxTest : public testing::Test {
 protected:
  static constexpr const char* kImages = "train-images-idx3-ubyte";
  static constexpr const char* kLabels = "train-labels-idx1-ubyte";

  std::vector<float> second_sample(const Json& parameters) {
    const auto dataset = open_in_order("idx", folder_.path(), parameters);
    EXPECT_EQ(dataset->info().samples, 2);
    EXPECT_EQ(dataset->info().classes, 5);
    Loader loader(*dataset, {});
    loader.next();
    const Batch batch = loader.next();
    EXPECT_THAT(values_of<std::int64_t>(batch.targets), ElementsAre(4));
    return values_of<float>(batch.inputs);
  }

  std::string error_with(const std::string& images, const std::string& labels) {
    folder_.write(kImages, images);
    folder_.write(kLabels, labels);
    return error_of([&] { open_in_order("idx", folder_.path()); });
  }

  ScratchFolder folder_;
  const std::string images_ = idx_file({2, 1, 2}, {9, 9, 0, 255});
  const std::string labels_ = idx_file({2}, {0, 4});
};

TEST_F(IdxTest, ReadsEitherSpellingGzippedOrNot) {
  folder_.write("train-images.idx3-ubyte.gz", gzipped(images_));
  folder_.write(kLabels, labels_);
  EXPECT_THAT(second_sample({}), testing::Pointwise(testing::FloatNear(1e-6), {-1, 1}));
}

TEST_F(IdxTest, ResizesWhenASizeIsGiven) {
  folder_.write(kImages, images_);
  folder_.write(kLabels, labels_);
  const std::vector<float> values = second_sample({{"image_size", 8}});
  ASSERT_EQ(values.size(), 64);
  EXPECT_THAT(std::vector(values.end() - 8, values.end()),
              testing::Pointwise(testing::FloatNear(1e-6), {-1.0, -1.0, -0.75, -0.25, 0.25, 0.75, 1.0, 1.0}));
}

TEST_F(IdxTest, AMissingFileIsNamed) {
  folder_.write(kImages, images_);
  EXPECT_THAT(error_of([&] { open_in_order("idx", folder_.path()); }), HasSubstr(kLabels));
}

TEST_F(IdxTest, EveryTruncationNamesTheFile) {
  for (std::size_t bytes = 0; bytes < images_.size(); ++bytes) {
    EXPECT_THAT(error_with(images_.substr(0, bytes), labels_), HasSubstr(kImages)) << bytes;
  }
  const std::string zipped = gzipped(images_);
  EXPECT_THAT(error_with(zipped.substr(0, zipped.size() / 2), labels_), HasSubstr(kImages));
}

TEST_F(IdxTest, AHeaderThatDisagreesWithTheDataIsRefused) {
  EXPECT_THAT(error_with(labels_, images_), HasSubstr("is not an IDX array"));
  EXPECT_THAT(error_with(images_ + "x", labels_), HasSubstr("holds more than"));
  EXPECT_THAT(error_with(images_, idx_file({3}, {0, 1, 2})), HasSubstr("2 images but 3 labels"));
  EXPECT_THAT(error_with(idx_file({0, 1, 2}, {}), labels_), HasSubstr("impossible dimension"));
  EXPECT_THAT(error_with(idx_file({1 << 30, 1 << 30, 1 << 30}, {}), labels_),
              HasSubstr("impossible dimension"));
  EXPECT_THAT(error_with(idx_file({1 << 10, 999, 999}, {1}), labels_), HasSubstr("is truncated"));
}

}  // namespace
}  // namespace trawl::worker::data
