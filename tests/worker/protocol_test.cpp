#include <sched.h>

#include <thread>

#include "tests/worker/worker_run.h"

namespace trawl::worker {
namespace {

void expect_mode_reports(const std::string& mode, const std::vector<std::string>& phases) {
  WorkerRun run({.mode = mode, .steps = 5});
  const Json start = run.events("start").at(0);
  EXPECT_EQ(start.at("mode"), mode);
  EXPECT_EQ(start.at("provenance").at("device"), "cpu");
  EXPECT_FALSE(start.contains("epoch_samples"));
  EXPECT_EQ(run.events("metric").empty(), mode == "noop");
  EXPECT_EQ(run.events("step").size(), 5);
  for (const Json& step : run.events("step")) {
    EXPECT_EQ(step.at("samples"), 4);
    EXPECT_EQ(step.at("phases").size(), phases.size());
    double sum = 0;
    for (const std::string& phase : phases) sum += step.at("phases").at(phase).get<double>();
    EXPECT_GT(sum, 0);
    EXPECT_NEAR(sum, step.at("seconds").get<double>(), 1e-8);
  }
}

TEST(WorkerProtocol, NoopModeOnlyLoads) { expect_mode_reports("noop", {"data_wait"}); }

TEST(WorkerProtocol, SyntheticModeOnlyTrains) {
  expect_mode_reports("synthetic", {"forward", "backward", "optimizer"});
}

TEST(WorkerProtocol, TrainModeLoadsAndTrains) {
  expect_mode_reports("train", {"data_wait", "copy", "forward", "backward", "optimizer"});
}

TEST(WorkerProtocol, RunsUntilTheStopFileAppears) {
  WorkerRun run({.steps = std::nullopt});
  while (run.events_so_far("step").size() < 10) {
    ASSERT_TRUE(run.events_so_far("error").empty());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  run.stop_at(1);
  EXPECT_GE(run.events("step").size(), 10);
}

TEST(WorkerProtocol, ThreadsFollowTheTrialsCpusTheAffinityAndOmpNumThreads) {
  const auto threads = [](const std::string& environment) {
    return WorkerRun({.environment = environment}).events("start").at(0).at("provenance").at("threads");
  };
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  EXPECT_EQ(threads("TRAWL_CPUS=1"), 1);
  EXPECT_EQ(threads("TRAWL_CPUS=9999"), CPU_COUNT(&allowed));
  EXPECT_EQ(threads("TRAWL_CPUS=9999 OMP_NUM_THREADS=1"), 1);
}

}  // namespace
}  // namespace trawl::worker
