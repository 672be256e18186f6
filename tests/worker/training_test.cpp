#include <cmath>

#include "tests/worker/worker_run.h"
#include "worker/data/idx_dataset.h"
#include "worker/train/trainer.h"

namespace trawl::worker {
namespace {

constexpr int kStepsAveraged = 10;

// The mean loss of the last steps as a share of the first steps'. Every batch is new to the model.
double share_of_loss_left(const std::string& folder, const Settings& settings, int steps) {
  const auto dataset = open_idx_dataset(folder, {});
  Loader loader(*dataset, {.batch_size = settings.batch_size});
  const auto trainer = make_trainer(settings, dataset->info(), Device(settings));
  const auto mean_loss_of = [&](int count) {
    for (int step = 0; step < count; ++step) {
      trainer->set_batch(loader.next());
      trainer->forward();
      trainer->backward();
      trainer->update_weights();
    }
    return trainer->take_mean_loss().value();
  };
  const double first = mean_loss_of(kStepsAveraged);
  mean_loss_of(steps - 2 * kStepsAveraged);
  return mean_loss_of(kStepsAveraged) / first;
}

TEST(Training, LowersTheLossOfTheMlpOnFashionMnist) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  EXPECT_LT(share_of_loss_left(folder, {.model = "mlp", .cpus = 1}, 300), 0.33);
}

TEST(Training, LowersTheLossOfResNet18OnFashionMnist) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  EXPECT_LT(share_of_loss_left(folder, {.model = "resnet18", .batch_size = 16, .cpus = 1}, 30), 0.7);
}

TEST(Training, LowersTheLossInBf16) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  EXPECT_LT(share_of_loss_left(folder, {.model = "mlp", .precision = "bf16", .cpus = 1}, 50), 0.6);
}

TEST(Training, LowersTheLossInFp16WithLossScaling) {
  FOLDER_OR_SKIP(folder, "TRAWL_TEST_FASHION_MNIST");
  const Settings settings{.model = "mlp", .precision = "fp16", .cpus = 1};
  const std::string refusal = error_of([&] { Device{settings}; });
  if (refusal.starts_with("precision fp16")) GTEST_SKIP() << refusal;
  EXPECT_LT(share_of_loss_left(folder, settings, 50), 0.6);
}

TEST(Training, ALowerPrecisionChangesTheArithmeticButOnlyALittle) {
  const auto first_loss = [](const char* precision) {
    return WorkerRun({.params = {{"image_size", 8}, {"precision", precision}}})
        .events("metric")
        .at(0)
        .at("value")
        .get<double>();
  };
  EXPECT_THAT(std::abs(first_loss("bf16") - first_loss("fp32")), AllOf(testing::Gt(0), testing::Lt(0.01)));
}

TEST(Training, ResNet18TrainsOnPhotographs) {
  FOLDER_OR_SKIP(photos, "TRAWL_TEST_PHOTOS");
  WorkerRun run({.workload = workload_of("resnet18", "image_folder", photos),
                 .params = {{"image_size", 32}, {"batch_size", 40}}});
  EXPECT_GT(run.events("start").at(0).at("epoch_samples"), 0);
  EXPECT_EQ(run.events("step").size(), 3);
  EXPECT_GT(run.events("metric").at(0).at("value"), 0);
}

TEST(Training, TheResNetsHaveTorchvisionsParameterCounts) {
  const auto parameters = [](const char* model) {
    WorkerRun run({.params = {{"model", model}, {"image_size", 32}, {"batch_size", 2}}, .steps = 1});
    return run.events("start").at(0).at("provenance").at("model_parameters");
  };
  EXPECT_EQ(parameters("resnet18"), 11'689'512);
  EXPECT_EQ(parameters("resnet50"), 25'557'032);
}

}  // namespace
}  // namespace trawl::worker
