#include "orchestrator/publish/mlflow_batches.h"
#include "orchestrator/publish/names.h"
#include "tests/orchestrator/simulation.h"

namespace trawl::publish {
namespace {

// Inside a test, Run is a member of GoogleTest's.
using TrackerRun = Run;

TEST(PublishedRuns, AreTheTrialsThatAreOverWithOnlyTheVariablesThatWereSwept) {
  Simulation sweep("env: {PRIVATE: x}\nstages: [{sweep: {env.THREADS: [1, 2, 3]}}]");
  const store::OpenJob job = sweep.job();
  sweep.start(job);
  sweep.measure(job.plan.job, sweep.trials_of(job)[0].trial, 100, {{"loss", 2}});
  sweep.measure(job.plan.job, sweep.trials_of(job)[1].trial, std::nullopt);
  std::vector<TrackerRun> runs;
  EXPECT_EQ(each_run(sweep.database, sweep.sweep, [&](const TrackerRun& run) { runs.push_back(run); }), 1);
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].figures, (Measurements{{"loss", 2}, {"samples_per_s", 100}}));
  EXPECT_EQ(runs[0].settings["env.THREADS"], "1");
  EXPECT_FALSE(runs[0].settings.contains("env.PRIVATE"));
  EXPECT_EQ(runs[1].ending, Ending::kFailed);
  EXPECT_EQ(runs[1].details["cause"], "it broke");
}

TEST(PublishedNames, AreHarmlessAsFilesAndStayApart) {
  EXPECT_EQ(plain_name("resnet-50 v1.5"), "resnet-50 v1.5");
  EXPECT_THAT(plain_name("../a"), testing::StartsWith("_._a-"));
  EXPECT_NE(plain_name("a/b"), plain_name("a:b"));
  EXPECT_EQ(plain_name(std::string(500, 'x')).size(), 100);
}

TEST(MlflowBatches, KeepToTheServicesLimitsAndEndWithTheDigest) {
  TrackerRun run{.readings = std::vector<Reading>(1500, {0, {{"host/ram", 1}}})};
  for (int i = 0; i < 150; ++i) run.settings["p" + std::to_string(i)] = i;
  std::vector<Json> batches = split_into_batches(mlflow_contents(run));
  std::size_t params = 0, metrics = 0;
  for (Json& batch : batches) {
    EXPECT_LE(batch["params"].size(), 100);
    EXPECT_LE(batch["params"].size() + batch["metrics"].size() + batch["tags"].size(), 1000);
    params += batch["params"].size();
    metrics += batch["metrics"].size();
  }
  EXPECT_EQ(params, 150);
  EXPECT_EQ(metrics, 1500);
  EXPECT_EQ(batches.back()["tags"].back()["key"], kDigestTag);
}

TEST(MlflowBatches, AnInterruptedRunGetsOnlyWhatItLacks) {
  Json contents = mlflow_contents(
      {.settings = {{"a", 1}, {"b", 2}}, .readings = std::vector<Reading>(3, {0, {{"ram", 1}}})});
  drop_what_is_held(contents,
                    Json::parse(R"({"params": [{"key": "a"}], "metrics": [{"key": "ram", "step": 1}]})"));
  EXPECT_EQ(contents["params"], Json::parse(R"([{"key": "b", "value": "2"}])"));
  ASSERT_EQ(contents["metrics"].size(), 1);
  EXPECT_EQ(contents["metrics"][0]["step"], 2);
}

}  // namespace
}  // namespace trawl::publish
