#include "tests/worker/data/loading.h"
#include "worker/data/sets/synthetic.h"

namespace trawl::worker::data {
namespace {

std::string opening_error(const Json& dataset, const Json& parameters = {}, const ImageFormat& format = {}) {
  return error_of([&] { open_dataset(dataset, parameters, format); });
}

TEST(OpenDataset, ABadDescriptionIsRefusedWithWhatIsAllowed) {
  const ScratchFolder folder;
  folder.write("file", "");
  const std::string file = folder.path() / "file";
  EXPECT_THAT(opening_error({}), HasSubstr("dataset must be a JSON object"));
  EXPECT_THAT(opening_error({{"kind", "lmdb"}}),
              HasSubstr("\"lmdb\"; it must be one of: image_folder, webdataset"));
  EXPECT_THAT(opening_error({{"kind", "text"}, {"split", "train"}}), HasSubstr("unknown key 'split'"));
  EXPECT_THAT(opening_error({{"kind", "text"}}), HasSubstr("must name the file or folder"));
  EXPECT_THAT(opening_error({{"kind", "synthetic"}, {"path", file}}), HasSubstr("takes no path"));
  EXPECT_THAT(opening_error({{"kind", "npy"}, {"path", file + "s"}}), HasSubstr("files: No such file"));
  EXPECT_THAT(opening_error({{"kind", "idx"}, {"path", file}}), HasSubstr("file is not a folder"));
  EXPECT_THAT(opening_error({{"kind", "packed"}, {"path", folder.path().string()}}),
              HasSubstr("is not a file"));
}

TEST(OpenDataset, ABadOrUselessParameterIsRefusedByName) {
  const Json images = {{"kind", "synthetic"}};
  EXPECT_THAT(opening_error(images, {{"access", "shuffled"}}), HasSubstr("one of: random, sequential"));
  EXPECT_THAT(opening_error(images, {{"transforms", "off"}}), HasSubstr("true or false"));
  EXPECT_THAT(opening_error(images, {{"image_size", 22.4}}), HasSubstr("whole number from 8 to 4096"));
  EXPECT_THAT(opening_error(images, {{"features", 3}}), HasSubstr("features does not apply"));
  EXPECT_THAT(opening_error({{"kind", "text"}}, {{"image_size", 32}}),
              HasSubstr("image_size does not apply"));
  EXPECT_THAT(opening_error({{"kind", "idx"}}, {{"classes", 3}}), HasSubstr("classes does not apply"));
  EXPECT_THAT(opening_error(images, {}, {.encoded = true}), HasSubstr("nvjpeg needs JPEG files"));
}

TEST(Synthetic, EachKindTakesItsShapeFromTheParameters) {
  const auto info_of = [](const char* kind, const Json& parameters) {
    return open_dataset({{"kind", kind}}, parameters, {.uint8 = true})->info();
  };
  const DatasetInfo images = info_of("synthetic", {{"image_size", 9}, {"batch_size", 2}});
  EXPECT_THAT(images.input, FieldsAre(ElementType::kUint8, ElementsAre(3, 9, 9)));
  EXPECT_EQ(images.classes, 1000);
  EXPECT_FALSE(images.has_epochs);
  const DatasetInfo text = info_of("synthetic_text", {{"sequence_length", 5}});
  EXPECT_THAT(text.target, FieldsAre(ElementType::kInt64, ElementsAre(5)));
  EXPECT_EQ(text.classes, 256);
  const DatasetInfo sequences = info_of("synthetic_sequences", {{"features", 7}, {"classes", 3}});
  EXPECT_THAT(sequences.input, FieldsAre(ElementType::kFloat32, ElementsAre(256, 7)));
  EXPECT_EQ(sequences.classes, 3);
}

TEST(Synthetic, TokensSpanTheVocabularyAndTargetsAreTheNextTokens) {
  const auto dataset = make_synthetic_dataset(describe_tokens(500, 7));
  Loader loader(*dataset, {});
  const Batch batch = loader.next();
  const auto inputs = values_of<std::int64_t>(batch.inputs);
  const auto targets = values_of<std::int64_t>(batch.targets);
  EXPECT_TRUE(std::equal(inputs.begin() + 1, inputs.end(), targets.begin()));
  EXPECT_EQ(std::ranges::min(targets), 0);
  EXPECT_EQ(std::ranges::max(targets), 6);
}

TEST(Synthetic, RealNumbersHaveAVarianceOfOne) {
  DatasetInfo regression = describe_sequences(100, 50, 0);
  regression.target = {ElementType::kFloat32, {5000}};
  const auto dataset = make_synthetic_dataset(regression);
  Loader loader(*dataset, {});
  const Batch batch = loader.next();
  for (const std::span<std::byte> part : {batch.inputs, batch.targets}) {
    double squares = 0;
    for (const float value : values_of<float>(part)) squares += value * value;
    EXPECT_NEAR(squares / 5000, 1, 0.1);
  }
}

}  // namespace
}  // namespace trawl::worker::data
