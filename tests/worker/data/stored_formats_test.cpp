// Files spelled out byte by byte, whole and damaged.
#include "tests/worker/data/jpeg_samples.h"
#include "tests/worker/data/loading.h"

namespace trawl::worker::data {
namespace {

std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int at = 0; at < bytes; ++at) text += static_cast<char>(value >> (8 * at));
  return text;
}

// Built without packed_format.h, so that a change to the format fails here. It holds one image of 2 by 2.
std::string pack_of_version_1(std::uint64_t width = 2, std::uint64_t label = 4) {
  const std::string index =
      little_endian(64, 8) + little_endian(width, 2) + little_endian(2, 2) + little_endian(label, 4);
  const std::uint64_t checksum = crc32(0, reinterpret_cast<const Bytef*>(index.data()), index.size());
  std::string file = "TRAWLPAK" + little_endian(1, 4) + little_endian(5, 4) + little_endian(1, 8) +
                     little_endian(192, 8) + little_endian(checksum, 4);
  file.resize(64);
  file += {1, 2, 11, 12, 21, 22, 3, 4, 13, 14, 23, 24};
  file.resize(192);
  return file + index;
}

std::string npy_with_header(const std::string& dictionary, std::size_t value_bytes) {
  return "\x93NUMPY" + little_endian(1, 2) + little_endian(dictionary.size(), 2) + dictionary +
         std::string(value_bytes, '\0');
}

class StoredFormatTest : public testing::Test {
 protected:
  std::unique_ptr<Dataset> open(const std::string& kind, const std::string& bytes) {
    folder_.write("file", bytes);
    const Json parameters = {{"transforms", false}, {kind == "npy" ? "sequence_length" : "image_size", 8}};
    return open_in_order(kind, folder_.path() / "file", parameters, {.uint8 = true, .channels_last = true});
  }

  std::string refusal_of(const std::string& kind, const std::string& bytes) {
    return error_of([&] { Loader(*open(kind, bytes), {}).next(); });
  }

  void expect_every_truncation_named(const std::string& kind, const std::string& file) {
    for (std::size_t bytes = 0; bytes < file.size(); ++bytes) {
      ASSERT_THAT(refusal_of(kind, file.substr(0, bytes)), HasSubstr((folder_.path() / "file: it").string()))
          << bytes;
    }
  }

  ScratchFolder folder_;
  const std::string dictionary_ = "{'descr': '<f4', 'fortran_order': False, 'shape': (10L,), }\n";
};

TEST_F(StoredFormatTest, APackOfVersion1Opens) {
  const auto dataset = open("packed", pack_of_version_1());
  EXPECT_EQ(dataset->info().classes, 5);
  Loader loader(*dataset, {});
  const Batch batch = loader.next();
  EXPECT_THAT(values_of<std::uint8_t>(batch.inputs.first(3)), ElementsAre(1, 11, 21));
  EXPECT_THAT(values_of<std::uint8_t>(batch.inputs.last(3)), ElementsAre(4, 14, 24));
  EXPECT_THAT(values_of<std::int64_t>(batch.targets), ElementsAre(4));
}

TEST_F(StoredFormatTest, ADamagedOrNewerPackIsRefused) {
  expect_every_truncation_named("packed", pack_of_version_1());
  EXPECT_THAT(refusal_of("packed", pack_of_version_1(20)), HasSubstr("damaged"));
  EXPECT_THAT(refusal_of("packed", pack_of_version_1(2, 5)), HasSubstr("damaged"));
  EXPECT_THAT(refusal_of("packed", pack_of_version_1().replace(204, 1, "\1")), HasSubstr("damaged"));
  EXPECT_THAT(refusal_of("packed", pack_of_version_1().replace(8, 1, "\2")), HasSubstr("format version 2"));
  EXPECT_THAT(refusal_of("packed", encode_jpeg({})), HasSubstr("make one with `trawl-worker pack`"));
}

TEST_F(StoredFormatTest, ADamagedNpyFileIsRefused) {
  EXPECT_EQ(open("npy", npy_with_header(dictionary_, 40))->info().samples, 2);
  expect_every_truncation_named("npy", npy_with_header(dictionary_, 40));
  for (std::size_t bytes = 0; bytes <= dictionary_.find(')'); ++bytes) {
    ASSERT_THAT(refusal_of("npy", npy_with_header(dictionary_.substr(0, bytes), 40)), HasSubstr("file: it"))
        << bytes;
  }
  const std::string huge = "{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}";
  EXPECT_THAT(refusal_of("npy", npy_with_header(huge, 0)), HasSubstr("damaged shape"));
  EXPECT_THAT(refusal_of("npy", "\x93NUMPY" + little_endian(2, 2) + little_endian(1 << 30, 4)),
              HasSubstr("64 KiB"));
}

}  // namespace
}  // namespace trawl::worker::data
