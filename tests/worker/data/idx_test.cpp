#include <zlib.h>

#include "tests/worker/support.h"
#include "worker/data/idx_dataset.h"

namespace trawl::worker {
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

  void write_gzipped(const std::string& name, const std::string& bytes) {
    gzFile file = gzopen((folder_.path() / name).c_str(), "wb");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
  }

  std::vector<float> second_sample(std::optional<int> image_size) {
    const auto dataset = open_idx_dataset(folder_.path(), image_size);
    EXPECT_EQ(dataset->info().samples, 2);
    EXPECT_EQ(dataset->info().classes, 5);
    std::vector<float> values(dataset->info().shape.floats());
    Random random(0);
    EXPECT_EQ(dataset->reader()->read(1, random, values.data()), 4);
    return values;
  }

  std::string error_with(const std::string& images, const std::string& labels) {
    folder_.write(kImages, images);
    folder_.write(kLabels, labels);
    return error_of([&] { open_idx_dataset(folder_.path(), {}); });
  }

  ScratchFolder folder_;
  const std::string images_ = idx_file({2, 1, 2}, {9, 9, 0, 255});
  const std::string labels_ = idx_file({2}, {0, 4});
};

TEST_F(IdxTest, ReadsEitherSpellingGzippedOrNot) {
  write_gzipped("train-images.idx3-ubyte.gz", images_);
  folder_.write(kLabels, labels_);
  EXPECT_THAT(second_sample({}), testing::Pointwise(testing::FloatNear(1e-6), {-1, 1}));
}

TEST_F(IdxTest, ResizesWhenASizeIsGiven) {
  folder_.write(kImages, images_);
  folder_.write(kLabels, labels_);
  const std::vector<float> values = second_sample(4);
  ASSERT_EQ(values.size(), 16);
  EXPECT_THAT(std::vector(values.end() - 4, values.end()),
              testing::Pointwise(testing::FloatNear(1e-6), {-1.0, -0.5, 0.5, 1.0}));
}

TEST_F(IdxTest, AMissingFileIsNamed) {
  folder_.write(kImages, images_);
  EXPECT_THAT(error_of([&] { open_idx_dataset(folder_.path(), {}); }), HasSubstr(kLabels));
}

TEST_F(IdxTest, EveryTruncationNamesTheFile) {
  for (std::size_t bytes = 0; bytes < images_.size(); ++bytes) {
    EXPECT_THAT(error_with(images_.substr(0, bytes), labels_), HasSubstr(kImages)) << bytes;
  }
  write_gzipped("whole.gz", images_);
  const std::string zipped = folder_.read("whole.gz");
  EXPECT_THAT(error_with(zipped.substr(0, zipped.size() / 2), labels_), HasSubstr(kImages));
}

TEST_F(IdxTest, AHeaderThatDisagreesWithTheDataIsRefused) {
  EXPECT_THAT(error_with(labels_, images_), HasSubstr("is not an IDX array"));
  EXPECT_THAT(error_with(images_ + "x", labels_), HasSubstr("holds more than"));
  EXPECT_THAT(error_with(images_, idx_file({3}, {0, 1, 2})), HasSubstr("2 images but 3 labels"));
  EXPECT_THAT(error_with(idx_file({0, 1, 2}, {}), labels_), HasSubstr("impossible dimension"));
  EXPECT_THAT(error_with(idx_file({1 << 30, 1 << 30, 1 << 30}, {}), labels_),
              HasSubstr("impossible dimension"));
  EXPECT_THAT(error_with(idx_file({1 << 30, 999, 999}, {1}), labels_), HasSubstr("is truncated"));
}

}  // namespace
}  // namespace trawl::worker
