#include <sys/stat.h>

#include "tests/worker/data/jpeg_samples.h"
#include "tests/worker/data/loading.h"
#include "worker/data/images/image_decoder.h"

namespace trawl::worker::data {
namespace {

class ImageFolderTest : public testing::Test {
 protected:
  void add_image(const std::string& name) { folder_.write(name, encode_jpeg({})); }

  std::unique_ptr<Dataset> open(Json parameters = {}, const ImageFormat& format = {}) {
    parameters["image_size"] = 8;
    return open_in_order("image_folder", folder_.path(), parameters, format);
  }

  std::string loading_error() {
    return error_of([&] { Loader(*open({{"on_corrupt", "fail"}}), {.batch_size = 8, .workers = 2}).next(); });
  }

  ScratchFolder folder_;
};

TEST_F(ImageFolderTest, ListsNestedAndUpperCaseImagesButNotHiddenOrOtherFiles) {
  for (const char* name : {"owl/z.JPEG", "owl/night/a.jpg", "cat/z.Jpg", "cat/._z.jpg", ".cache/x.jpg",
                           "cat/.git/y.jpg", "README.txt", "cat/labels.csv", "__MACOSX/cat/._z.jpg"}) {
    add_image(name);
  }
  const auto dataset = open();
  std::vector<std::string> listed;
  for (std::uint64_t index = 0; index < dataset->info().samples; ++index) {
    listed.push_back(dataset->name_of(index).substr(folder_.path().native().size()));
  }
  EXPECT_THAT(listed, ElementsAre("/cat/z.Jpg", "/owl/night/a.jpg", "/owl/z.JPEG"));
  Loader loader(*dataset, {.batch_size = 3});
  EXPECT_THAT(values_of<std::int64_t>(loader.next().targets), ElementsAre(0, 1, 1));
}

TEST_F(ImageFolderTest, SamplesAreNormalisedPlanesFlippedHalfTheTime) {
  const auto red_ramp = [](int x, int, int channel) { return channel == 0 ? 2 * x : 100 * channel; };
  folder_.write("a/ramp.jpg", encode_jpeg({.size = {120, 120}, .pixel = red_ramp}));
  const auto dataset = open();
  Loader loader(*dataset, {});
  int flipped = 0;
  for (int sample = 0; sample < 200; ++sample) {
    const std::vector<float> values = values_of<float>(loader.next().inputs);
    flipped += values[0] > values[7] ? 1 : 0;
    ASSERT_NEAR(values[64], (100 / 255.0 - 0.456) / 0.224, 0.05);
    ASSERT_NEAR(values[128], (200 / 255.0 - 0.406) / 0.225, 0.05);
  }
  EXPECT_NEAR(flipped, 100, 25);
}

TEST_F(ImageFolderTest, EachSamplePassesThroughTheFourPhases) {
  add_image("a/a.jpg");
  std::vector<Phase> phases;
  Loader(*open(), {.on_span = [&](const PhaseSpan& span) { phases.push_back(span.phase); }}).next();
  EXPECT_THAT(phases, ElementsAre(Phase::kRead, Phase::kDecode, Phase::kTransform, Phase::kCollate));
}

TEST_F(ImageFolderTest, EncodedBatchesHoldPlainJpegsAndDecodeTheRest) {
  const std::string plain = encode_jpeg({.progressive = true});
  folder_.write("a/1.jpg", plain);
  folder_.write("a/2.jpg", encode_jpeg({.colours = JCS_CMYK}));
  const auto dataset = open({{"transforms", false}}, {.encoded = true});
  const auto decoded_dataset = open({{"transforms", false}});
  Loader loader(*dataset, {});
  Loader decoded(*decoded_dataset, {});

  const EncodedImage first = loader.next().encoded.front();
  EXPECT_EQ(text_of(first.jpeg), plain);
  EXPECT_THAT(first, FieldsAre(testing::_, FieldsAre(40, 30), 3, true, FieldsAre(5, 0, 30, 30), false));
  decoded.next();
  const Batch second = loader.next();
  EXPECT_TRUE(second.encoded.front().jpeg.empty());
  EXPECT_EQ(values_of<float>(second.inputs), values_of<float>(decoded.next().inputs));
}

TEST_F(ImageFolderTest, AnEmptyFolderOrClassIsNamed) {
  EXPECT_THAT(loading_error(), HasSubstr(folder_.path().string() + " has no subfolders"));
  add_image("cat/a.jpg");
  folder_.write("dog/notes.txt", "");
  EXPECT_THAT(loading_error(), HasSubstr("dog has no images"));
}

TEST_F(ImageFolderTest, ImagesThatWouldBeLeftOutAreNamed) {
  add_image("cat/a.jpg");
  folder_.write("cat/b.WEBP", "");
  EXPECT_THAT(loading_error(), HasSubstr("cat/b.WEBP: only JPEG and PNG are supported"));
  add_image("loose.jpg");
  EXPECT_THAT(loading_error(), HasSubstr("loose.jpg is in no class"));
}

TEST_F(ImageFolderTest, PngIsRefusedAtTheStartOnlyWithoutLibpng) {
  add_image("cat/a.png");
  EXPECT_THAT(error_of([&] { open(); }),
              HasSubstr(can_decode_png() ? "nothing was thrown"
                                         : "a.png: this trawl-worker was built without libpng"));
}

TEST_F(ImageFolderTest, FilesThatCannotBeLoadedAreNamedWithTheirCauseAndSkipped) {
  const std::filesystem::path cat = folder_.path() / "cat";
  add_image("cat/0.jpg");
  folder_.write("cat/1.jpg", "<html>");
  folder_.write("cat/2.jpg", "GIF89a");
  std::filesystem::create_symlink("gone", cat / "3.jpg");
  ASSERT_EQ(mkfifo((cat / "4.jpg").c_str(), 0600), 0);
  add_image("cat/5.jpg");
  std::filesystem::resize_file(cat / "5.jpg", 300 << 20);
  folder_.write("cat/6.jpg", "\x89PNG\r\n");
  EXPECT_THAT(loading_error(), HasSubstr("cat/1.jpg: it holds HTML"));

  const auto dataset = open();
  Loader(*dataset, {.batch_size = 20, .workers = 2}).next();
  const auto item = [&](const char* name, const char* cause) {
    return FieldsAre((cat / name).string(), HasSubstr(cause));
  };
  EXPECT_THAT(dataset->corruption().report().named,
              testing::UnorderedElementsAre(
                  item("1.jpg", "HTML"), item("2.jpg", "GIF"), item("3.jpg", "No such file"),
                  item("4.jpg", "not a regular file"), item("5.jpg", "256 MiB"), item("6.jpg", "PNG")));
}

TEST_F(ImageFolderTest, ALinkToAFolderAboveIsRefused) {
  add_image("cat/a.jpg");
  std::filesystem::create_directory_symlink("..", folder_.path() / "cat/up");
  EXPECT_THAT(loading_error(), HasSubstr("cat/up links to a folder that contains it"));
}

}  // namespace
}  // namespace trawl::worker::data
