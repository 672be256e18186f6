#include "orchestrator/analysis/results/best.h"
#include "tests/orchestrator/simulation.h"

namespace trawl {

namespace {

const std::string kStagesOnTwoTypes =
    "stages: [{name: gpus, gpus: [slow, fast]}, {name: tune, gpus: recommended}]";

store::OpenJob job_on(const Simulation& run, const std::string& gpu) {
  return *std::ranges::find(run.snapshot().jobs, gpu, [](const store::OpenJob& job) { return job.plan.gpu; });
}

void queue(Simulation& run, const std::string& gpu, std::optional<double> expected_start = {}) {
  const std::string name = job_on(run, gpu).plan.job;
  run.record(store::SubmissionChanged{name, store::SubmissionState::kAccepted, "9"});
  run.record(store::AttemptObserved{
      .job = name, .submitted = 1000, .eligible = 1000, .expected_start = expected_start});
}

// Gives each trial that the job has now that rate.
void work(Simulation& run, const std::string& gpu, double rate) {
  const store::OpenJob job = job_on(run, gpu);
  if (!job.runner_started) run.start(job);
  for (const auto& trial : run.trials_of(job)) run.measure(job.plan.job, trial.trial, rate);
  run.decide();
}

Strings late_gpus(const Simulation& run) {
  return store::list_late_gpus(run.database, {run.sweep.id, "lab"});
}

TEST(HeldJobs, OneThatABadNodeLeftHeldIsSubmittedAgain) {
  Simulation run("stages: [{gpus: fast}]");
  const store::OpenJob held = run.job();
  run.record(store::JobWithdrawn{held.plan.job, store::Withdrawal::kBadNode, "launch failed requeued held"});
  run.leave(held, store::JobState::kCancelled);
  EXPECT_NE(run.job().plan.job, held.plan.job);
  EXPECT_TRUE(run.job().has_open_trials);
}

TEST(LateGpus, AStageGoesOnOnceTheWaitIsOutOfProportionAndTheLateResultStillCounts) {
  Simulation run(kStagesOnTwoTypes);
  queue(run, "fast");
  work(run, "slow", 80);
  run.context.now += 9 * kMinute;
  run.decide();
  EXPECT_THAT(run.results("tune"), IsEmpty());
  run.context.now += 2 * kMinute;
  run.decide();
  EXPECT_THAT(run.column("gpu", "tune"), ElementsAre("slow"));
  EXPECT_THAT(late_gpus(run), ElementsAre("fast"));

  work(run, "fast", 100);
  EXPECT_THAT(late_gpus(run), IsEmpty());
  EXPECT_EQ(analysis::best_results(run.database, run.sweep).at(0).gpu, "fast");
}

TEST(LateGpus, AStageGoesOnAtOnceIfTheSchedulerExpectsALongWaitAndTheJobIsKeptForADay) {
  Simulation run(kStagesOnTwoTypes);
  queue(run, "fast", 2 * kDay);
  work(run, "slow", 80);
  EXPECT_THAT(run.column("gpu", "tune"), ElementsAre("slow"));
  run.context.now += 23 * kHour;
  run.decide();
  EXPECT_FALSE(job_on(run, "fast").withdrawn);
  run.context.now += 2 * kHour;
  run.decide();
  run.leave(job_on(run, "fast"), store::JobState::kCancelled);
  EXPECT_THAT(run.column("cause", "gpus"), testing::Contains("fast did not come within 1d"));
}

TEST(LateGpus, AResultOnTheCpuIsNoReasonToGoOnWithoutEveryGpu) {
  Simulation run("stages: [{gpus: [cpu, fast]}, {name: tune}]");
  queue(run, "fast", 2 * kDay);
  work(run, "cpu", 1);
  EXPECT_THAT(run.results("tune"), IsEmpty());
}

TEST(LateGpus, ATypeThatTheUserGivesUpHoldsNothingBack) {
  Simulation run(kStagesOnTwoTypes);
  queue(run, "fast");
  work(run, "slow", 80);
  run.context.requests.cancelled_gpus = {"fast"};
  run.decide();
  run.leave(job_on(run, "fast"), store::JobState::kCancelled);
  EXPECT_THAT(run.column("cause", "gpus"), testing::Contains("you gave up fast"));
  EXPECT_THAT(run.column("gpu", "tune"), ElementsAre("slow"));
}

TEST(LateGpus, TheStandardProtocolAsksForEveryTypeAtOnceAndStartsOnTheFirstThatComes) {
  Simulation run("");
  Strings gpus;
  for (const auto& job : run.snapshot().jobs) gpus.push_back(job.plan.gpu);
  EXPECT_THAT(gpus, testing::UnorderedElementsAre("slow", "fast", "third", "cpu"));
  queue(run, run.job().plan.gpu);
  work(run, "third", 10);
  work(run, "third", 10);
  EXPECT_THAT(run.column("state", "start"), ElementsAre("pending", "done"));
  EXPECT_THAT(run.column("gpu", "data"), testing::Each("third"));
  EXPECT_THAT(run.results("data"), testing::Not(IsEmpty()));
}

}  // namespace

}  // namespace trawl
