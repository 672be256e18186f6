#include "worker/data/image_folder.h"

#include "tests/worker/jpeg_samples.h"
#include "tests/worker/support.h"
#include "worker/data/image_listing.h"
#include "worker/data/loader.h"

namespace trawl::worker {
namespace {

class ImageFolderTest : public testing::Test {
 protected:
  void add_image(const std::string& name) { folder_.write(name, encode_jpeg({})); }

  std::string loading_error() {
    return error_of(
        [&] { Loader(*open_image_folder(folder_.path(), 8), {.batch_size = 8, .workers = 2}).next(); });
  }

  ScratchFolder folder_;
};

TEST_F(ImageFolderTest, ListsNestedAndUpperCaseImagesButNotHiddenOrOtherFiles) {
  for (const char* name : {"owl/b.JPEG", "owl/night/a.jpg", "cat/z.Jpg", "cat/._z.jpg", ".cache/x.jpg",
                           "cat/.git/y.jpg", "README.txt", "cat/labels.csv"}) {
    add_image(name);
  }
  std::vector<std::string> listed;
  for (const LabelledFile& file : list_images(folder_.path())) {
    listed.push_back(std::to_string(file.label) + file.path.substr(folder_.path().native().size()));
  }
  EXPECT_THAT(listed, testing::ElementsAre("0/cat/z.Jpg", "1/owl/b.JPEG", "1/owl/night/a.jpg"));
}

TEST_F(ImageFolderTest, SamplesAreNormalisedPlanesFlippedHalfTheTime) {
  const auto red_ramp = [](int x, int, int channel) { return channel == 0 ? 2 * x : 100 * channel; };
  folder_.write("a/ramp.jpg", encode_jpeg({.size = {120, 120}, .pixel = red_ramp}));
  const auto dataset = open_image_folder(folder_.path(), 8);
  Loader loader(*dataset, {});
  int flipped = 0;
  for (int sample = 0; sample < 200; ++sample) {
    const std::span<float> values = loader.next().inputs;
    flipped += values[0] > values[7] ? 1 : 0;
    ASSERT_NEAR(values[64], (100 / 255.0 - 0.456) / 0.224, 0.05);
    ASSERT_NEAR(values[128], (200 / 255.0 - 0.406) / 0.225, 0.05);
  }
  EXPECT_NEAR(flipped, 100, 25);
}

TEST_F(ImageFolderTest, AMissingOrEmptyFolderIsNamed) {
  EXPECT_THAT(error_of([&] { list_images(folder_.path() / "absent"); }), HasSubstr("absent: No such file"));
  EXPECT_THAT(loading_error(), HasSubstr(folder_.path().string() + " has no subfolders"));
  add_image("cat/a.jpg");
  folder_.write("dog/notes.txt", "");
  EXPECT_THAT(loading_error(), HasSubstr("dog has no JPEG files"));
}

TEST_F(ImageFolderTest, ImagesThatWouldBeLeftOutAreNamed) {
  add_image("cat/a.jpg");
  folder_.write("cat/b.PNG", "");
  EXPECT_THAT(loading_error(), HasSubstr("cat/b.PNG: only JPEG is supported"));
  add_image("loose.jpg");
  EXPECT_THAT(loading_error(), HasSubstr("loose.jpg is in no class"));
}

TEST_F(ImageFolderTest, AFileThatCannotBeLoadedIsNamedWithItsCause) {
  add_image("cat/a.jpg");
  folder_.write("cat/b.jpg", "<html>");
  EXPECT_THAT(loading_error(), HasSubstr("cat/b.jpg: Not a JPEG file"));
  folder_.write("cat/b.jpg", "\x89PNG\r\n");
  EXPECT_THAT(loading_error(), HasSubstr("cat/b.jpg: it holds a PNG image"));
  std::filesystem::create_symlink("gone", folder_.path() / "cat/link");
  std::filesystem::rename(folder_.path() / "cat/link", folder_.path() / "cat/b.jpg");
  EXPECT_THAT(loading_error(), HasSubstr("cat/b.jpg: No such file"));
}

TEST_F(ImageFolderTest, ALinkToAFolderAboveIsRefused) {
  add_image("cat/a.jpg");
  std::filesystem::create_directory_symlink("..", folder_.path() / "cat/up");
  EXPECT_THAT(loading_error(), HasSubstr("cat/up links to a folder that contains it"));
}

}  // namespace
}  // namespace trawl::worker
