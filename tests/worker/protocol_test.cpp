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
  EXPECT_EQ(start.contains("prefetch"), mode != "synthetic");
  EXPECT_EQ(run.events("metric").empty(), mode == "noop");
  EXPECT_EQ(run.events("step").size(), 5);
  for (const Json& step : run.events("step")) {
    EXPECT_EQ(step.at("samples"), 4);
    // The loader's four run beside the step, and are no part of its sum.
    EXPECT_EQ(step.at("phases").size(), phases.size() + (mode == "synthetic" ? 0 : 4));
    EXPECT_EQ(step.at("phases").contains("decode"), mode != "synthetic");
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

TEST(WorkerProtocol, InferModeLoadsAndAnswers) {
  expect_mode_reports("infer", {"data_wait", "copy", "forward"});
}

TEST(WorkerProtocol, InferModeReportsLatenciesAndNoLoss) {
  const auto metrics = WorkerRun({.mode = "infer", .steps = 50}).metrics();
  EXPECT_GT(metrics.at("latency_p50_s"), 0);
  EXPECT_LE(metrics.at("latency_p50_s"), metrics.at("latency_p95_s"));
  EXPECT_LE(metrics.at("latency_p95_s"), metrics.at("latency_p99_s"));
  EXPECT_FALSE(metrics.contains("loss"));
}

TEST(WorkerProtocol, StepsOfTextCountTokensAndSayWhenTheWeightsChange) {
  WorkerRun run({.workload = {{"model", "lstm"}, {"dataset", {{"kind", "synthetic_text"}}}},
                 .params = {{"width", 8}, {"sequence_length", 5}, {"gradient_accumulation", 2}},
                 .steps = 4});
  std::vector<bool> updates;
  for (const Json& step : run.events("step")) updates.push_back(step.at("optimizer_step"));
  EXPECT_THAT(updates, testing::ElementsAre(false, true, false, true));
  EXPECT_EQ(run.metrics().at("tokens_per_sample"), 5);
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
