#include <cmath>

#include "tests/worker/worker_run.h"
#include "worker/train/pipeline.h"

namespace trawl::worker {
namespace {

constexpr int kStepsAveraged = 10;

// The mean loss of the last steps as a share of the first steps'.
double share_of_loss_left(const builtin::DataKind& kind, const std::string& path, Settings settings,
                          int steps) {
  settings.data_kind = kind;
  settings.dataset_json = Json{{"kind", kind.name}, {"path", path}}.dump();
  if (settings.parameters_json.empty()) settings.parameters_json = "{}";
  settings.cpus = 1;
  const Pipeline pipeline(settings, nullptr);
  const auto mean_loss_of = [&](int count) {
    for (int step = 0; step < count; ++step) {
      pipeline.feeder->feed(pipeline.loader->next());
      pipeline.trainer->forward();
      pipeline.trainer->backward();
      pipeline.trainer->update_weights();
    }
    return pipeline.trainer->take_mean_loss().value();
  };
  const double first = mean_loss_of(kStepsAveraged);
  mean_loss_of(steps - 2 * kStepsAveraged);
  return mean_loss_of(kStepsAveraged) / first;
}

// Every batch is new to the model.
TEST(Training, LowersTheLossOfTheMlpOnFashionMnist) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  EXPECT_LT(share_of_loss_left(builtin::kIdxData, folder, {.model = {"mlp"}}, 300), 0.33);
}

TEST(Training, LowersTheLossOfResNet18OnFashionMnist) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  const Settings settings{.model = {.name = "resnet18", .width = 16}, .batch_size = 32};
  EXPECT_LT(share_of_loss_left(builtin::kIdxData, folder, settings, 40), 0.7);
}

TEST(Training, LowersTheLossInBf16) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  const Settings settings{.model = {.name = "mlp", .width = 128}, .precision = "bf16"};
  EXPECT_LT(share_of_loss_left(builtin::kIdxData, folder, settings, 60), 0.6);
}

TEST(Training, EverySequenceModelLearnsARepeatedSentence) {
  const ScratchFolder folder;
  std::string text;
  for (int line = 0; line < 50; ++line) text += "the quick brown fox jumps over the lazy dog\n";
  folder.write("text.txt", text);
  for (const char* name : {"gpt", "lstm", "tcn"}) {
    const Settings settings{.model = {.name = name, .layers = 1, .width = 96},
                            .parameters_json = R"({"sequence_length": 16})",
                            .batch_size = 4,
                            .optimizer = "adamw"};
    EXPECT_LT(share_of_loss_left(builtin::kTextData, folder.path() / "text.txt", settings, 150), 0.6) << name;
  }
}

TEST(Training, ALowerPrecisionChangesTheArithmeticButOnlyALittle) {
  const auto loss = [](const char* precision) {
    return WorkerRun({.params = {{"image_size", 8}, {"precision", precision}}, .steps = 1})
        .metrics()
        .at("loss");
  };
  EXPECT_THAT(std::abs(loss("bf16") - loss("fp32")), AllOf(testing::Gt(0), testing::Lt(0.01)));
}

TEST(Training, ResNet18TrainsOnPhotographs) {
  FOLDER_OR_SKIP(photos, "TRAWL_TEST_PHOTOS");
  WorkerRun run({.workload = workload_of("resnet18", "image_folder", photos),
                 .params = {{"image_size", 32}, {"batch_size", 8}}});
  EXPECT_GT(run.events("start").at(0).at("epoch_samples"), 0);
  EXPECT_EQ(run.events("step").size(), 3);
  EXPECT_GT(run.metrics().at("loss"), 0);
}

TEST(Training, TheLargestModelsHaveTorchvisionsParameterCounts) {
  const auto parameters = [](const char* model) {
    WorkerRun run({.params = {{"model", model}, {"batch_size", 1}}, .mode = "infer", .steps = 0});
    return run.events("start").at(0).at("provenance").at("model_parameters");
  };
  EXPECT_EQ(parameters("resnet101"), 44'549'160);
  EXPECT_EQ(parameters("vit"), 86'567'656);
}

}  // namespace
}  // namespace trawl::worker
