#include "tests/worker/worker_run.h"

namespace trawl::worker {
namespace {

using testing::StartsWith;

std::string error_with_params(const Json& params) { return WorkerRun({.params = params}).error(); }

TEST(WorkerFailures, AParameterIsRefusedByName) {
  EXPECT_THAT(error_with_params({{"num_worker", 2}}), StartsWith("failed: unknown key 'num_worker'"));
  EXPECT_THAT(error_with_params({{"batch_size", 0}}), HasSubstr("batch_size is 0"));
  EXPECT_THAT(error_with_params({{"image_size", 32.5}}), HasSubstr("image_size is 32.5"));
  EXPECT_THAT(error_with_params({{"model", "vgg"}}), AllOf(HasSubstr("\"vgg\""), HasSubstr("resnet18")));
  EXPECT_THAT(error_with_params({{"cuda_graphs", "yes"}}), HasSubstr("it must be true or false"));
}

TEST(WorkerFailures, WhatThisDeviceOrModelCannotDoIsUnsupported) {
  EXPECT_THAT(error_with_params({{"precision", "tf32"}}),
              StartsWith("unsupported: precision tf32 needs a GPU"));
  EXPECT_THAT(error_with_params({{"model", "lstm"}}),
              StartsWith("unsupported: the model lstm cannot take images"));
}

TEST(WorkerFailures, AWorkloadOrModeThatIsNotKnownIsRefused) {
  EXPECT_THAT(WorkerRun({.workload = {{"model", "mlp"}}}).error(), HasSubstr("dataset"));
  EXPECT_THAT(WorkerRun({.workload = workload_of("mlp", "idx", "/no/such")}).error(), HasSubstr("/no/such"));
  EXPECT_THAT(WorkerRun({.mode = "test"}).error(), HasSubstr("TRAWL_MODE is \"test\""));
}

TEST(WorkerFailures, AGpuThatIsAbsentFailsEveryModeBeforeAnyStep) {
  for (const char* mode : {"noop", "synthetic", "train"}) {
    WorkerRun run({.mode = mode, .environment = "TRAWL_GPU=a100 CUDA_VISIBLE_DEVICES="});
    EXPECT_THAT(run.error(),
                StartsWith("failed: the trial was given GPU 'a100', but no CUDA device is usable"));
    EXPECT_TRUE(run.events_so_far("step").empty());
  }
}

TEST(WorkerFailures, BatchesThatCannotBeAllocatedAreOutOfMemory) {
  const Json params = {{"batch_size", 1 << 20}, {"image_size", 1024}, {"prefetch_factor", 1024}};
  EXPECT_THAT(WorkerRun({.params = params, .mode = "noop"}).error(), StartsWith("oom: out of host memory"));
}

TEST(WorkerFailures, AModelThatCannotBeAllocatedIsOutOfMemory) {
  // The first layer needs 96 GiB; the limit makes that fail on any machine.
  WorkerRun run({.params = {{"image_size", 4096}}, .environment = "prlimit --as=64000000000"});
  EXPECT_THAT(run.error(), StartsWith("oom: out of host memory (DefaultCPUAllocator"));
}

TEST(WorkerFailures, ABatchTooSmallToNormaliseSaysWhatToChange) {
  EXPECT_THAT(error_with_params({{"model", "resnet18"}, {"batch_size", 1}, {"image_size", 8}}),
              HasSubstr("raise batch_size or image_size"));
}

TEST(WorkerFailures, EventsThatCannotBeWrittenEndTheRun) {
  EXPECT_EQ(WorkerRun({.steps = std::nullopt, .environment = "TRAWL_EVENTS=/dev/full"}).exit_status(), 1);
}

}  // namespace
}  // namespace trawl::worker
