#include "tests/orchestrator/simulation.h"

namespace trawl {
namespace {

std::string lab_with(const std::string& keys) {
  return "name: lab\nscheduler: slurm\ngpus: {slow: , fast: }\n" + keys;
}

void finish_trials(Simulation& run, const store::OpenJob& job) {
  for (const auto& trial : run.trials_of(job)) run.measure(job.plan.job, trial.trial, 1);
  run.decide();
}

TEST(Packing, SmallerShapesShareTheLargestOnesAllocation) {
  const Simulation run("stages: [{resources: {cpus: [1, 8], mem: [4G, 2G]}}]");
  ASSERT_EQ(run.snapshot().jobs.size(), 1);
  EXPECT_EQ(run.job().plan.resources.cpus, 8);
  EXPECT_EQ(run.job().plan.resources.mem, std::int64_t{4} << 30);
}

TEST(Packing, IfTheSharedAllocationIsRefusedEachShapeAsksAlone) {
  Simulation run("stages: [{resources: {cpus: [1, 999]}}]");
  run.leave(run.job(), store::JobState::kRejected);
  ASSERT_EQ(run.snapshot().jobs.size(), 2);
  run.leave(run.job(1), store::JobState::kRejected);
  run.run_to_the_end([](const auto&) { return 1; });
  EXPECT_THAT(run.column("state"), ElementsAre("done", "failed"));
}

TEST(Packing, TheFirstPartitionThatSuitsTypeSizeAndLengthIsChosen) {
  const std::string site = lab_with(
      "resources: {time: 9h}\npartitions:\n- {name: quick, max_time: 1h, max_cpus: 8}\n- {name: big, gpus: "
      "[fast], max_time: 4h, min_time: 2h}\n"
      "- {name: rest, max_time: 2h}");
  const auto job_for = [&](const std::string& stage) {
    const store::JobPlanned job = Simulation("stages: [" + stage + "]", site).job().plan;
    return fmt::format("{} {}", job.partition, *job.walltime / 60);
  };
  EXPECT_EQ(job_for("{gpus: fast}"), "quick 13");
  EXPECT_EQ(job_for("{gpus: fast, resources: {cpus: 9}}"), "big 120");
  EXPECT_EQ(job_for("{gpus: slow, resources: {cpus: 9}}"), "rest 13");
  EXPECT_EQ(job_for("{gpus: fast, repeats: 1000}"), "big 240");
}

TEST(Packing, AJobThatNoPartitionSuitsIsRefusedBeforeSubmission) {
  EXPECT_THAT(complaint_of([] {
                load(kAnyProgram + "stages: [{resources: {cpus: [2, 9]}}]", {},
                     lab_with("partitions: [{name: small, max_cpus: 8}]"));
              }),
              HasSubstr("'small' allows 8 CPUs"));
}

TEST(Packing, ALongGridIsSpreadOverMaxJobsAndAShortOneIsNot) {
  EXPECT_EQ(Simulation("max_jobs: 3\nstages: [{repeats: 100}]").snapshot().jobs.size(), 3);
  EXPECT_EQ(Simulation("max_jobs: 3\nstages: [{repeats: 2}]").snapshot().jobs.size(), 1);
}

TEST(Packing, JobsThatAreAboutToLeaveDoNotKeepTheNextStageFromBeingSpread) {
  Simulation run("max_jobs: 2\nstages: [{gpus: slow, repeats: 10}, {gpus: fast, repeats: 10}]", lab_with(""));
  for (const int job : {0, 1}) run.start(run.job(job));
  for (const int job : {0, 1}) finish_trials(run, run.job(job));
  ASSERT_EQ(run.snapshot().jobs.size(), 4);
  EXPECT_FALSE(plan::has_room_for(run.context, run.snapshot(), run.job(2)));
}

TEST(Packing, AJobThatRunsDryTakesTheShareOfOneThatStillWaits) {
  Simulation run("max_jobs: 2\nstages: [{repeats: 10}]");
  run.start(run.job(0), run.context.now);
  run.record(store::SubmissionChanged{run.job(1).plan.job, store::SubmissionState::kAccepted, "2"});
  finish_trials(run, run.job(0));
  EXPECT_TRUE(plan::should_cancel(run.snapshot(), run.job(1)));
  run.leave(run.job(1), store::JobState::kCancelled);
  finish_trials(run, run.job(0));
  EXPECT_EQ(run.column("state"), Strings(10, "done"));
  EXPECT_EQ(run.snapshot().last_job, 2);
}

TEST(Packing, CapsHoldFurtherJobsBack) {
  for (const char* cap : {"max_jobs: 1", "partitions: [{name: debug, max_jobs: 1}]"}) {
    Simulation run("stages: [{gpus: all}]", lab_with(cap));
    EXPECT_TRUE(plan::has_room_for(run.context, run.snapshot(), run.job(1)));
    run.start(run.job(0));
    EXPECT_FALSE(plan::has_room_for(run.context, run.snapshot(), run.job(1))) << cap;
  }
}

TEST(Budget, WalltimesNeverAddUpToMoreThanIsLeft) {
  Simulation run("max_gpu_hours: 1\nstages: [{gpus: [cpu, all], repeats: 100}]", lab_with(""));
  double spent = 0;
  while (!run.snapshot().finished) {
    double promised = spent;
    for (const auto& job : run.snapshot().jobs) promised += job.plan.gpu_count * *job.plan.walltime;
    ASSERT_LE(promised, 3600);
    // Each job manages one trial, and uses two thirds of its time.
    const store::OpenJob job = run.job();
    run.start(job);
    run.measure(job.plan.job, run.trials_of(job)[0].trial, 1);
    run.record(store::AttemptObserved{.job = job.plan.job,
                                      .state = store::JobState::kCompleted,
                                      .started = 0,
                                      .ended = *job.plan.walltime * 2 / 3});
    spent += job.plan.gpu_count * *job.plan.walltime * 2 / 3;
    run.leave(job, store::JobState::kCompleted);
  }
  EXPECT_GT(spent, 3500);
  EXPECT_THAT(run.column("cause"), testing::Contains(kBudgetSpent));
  EXPECT_EQ(run.cluster().state, store::SweepState::kDone);
}

TEST(Budget, OneThatBuysNoJobIsRefused) {
  EXPECT_THAT(complaint_of([] { load(kAnyProgram + "max_gpu_hours: 0.01\nstages: [{gpus: fast}]"); }),
              HasSubstr("shortest job takes 0.0167"));
}

TEST(Patience, ARerunWaitsFromWhenItWasQueuedAgainAndAFullQueueCountsToo) {
  Simulation rerun("max_wait: 100s\nstages: [{}]");
  rerun.start(rerun.job());
  rerun.record(
      store::AttemptObserved{.job = rerun.job().plan.job, .attempt = 2, .state = store::JobState::kQueued});
  Simulation turned_away("max_wait: 100s\nstages: [{}]");
  turned_away.record(store::SubmissionChanged{
      .job = turned_away.job().plan.job, .submission = store::SubmissionState::kUnsent, .detail = "full"});
  for (Simulation* run : {&rerun, &turned_away}) {
    run->context.now += 99;
    run->decide();
    EXPECT_FALSE(run->job().withdrawn);
    run->context.now += 2;
    run->decide();
  }
  EXPECT_TRUE(rerun.job().withdrawn);
  EXPECT_THAT(turned_away.column("state"), ElementsAre("cancelled"));
}

TEST(Retries, EachCauseHasItsOwnAllowance) {
  Simulation run("retries: {node_failure: 1, walltime: 1}\nstages: [{}]");
  run.leave(run.job(), store::JobState::kNodeFailure);
  run.leave(run.job(), store::JobState::kTimeout);
  EXPECT_THAT(run.column("state"), ElementsAre("pending"));
  run.leave(run.job(), store::JobState::kTimeout);
  EXPECT_EQ(run.cluster().state, store::SweepState::kPaused);
}

TEST(Retries, ARetriedResultReplacesTheFailureAlsoInARebuiltDatabase) {
  Simulation run("stages: [{name: start, baseline: true, params: {x: 0}}, {sweep: {x: [1, 2]}}]");
  run.run_to_the_end(
      [](const auto& trial) { return trial.params.value("x", 0) == 1 ? std::optional(1.0) : std::nullopt; });
  EXPECT_EQ(run.cluster().state, store::SweepState::kFailed);
  run.context.requests.retries = {store::kEveryFailure};
  run.context.now += 100;
  run.ledger.commit({plan::accept_retry(run.context, run.snapshot(),
                                        store::load_failures(run.database, {run.sweep.id, "lab"}))});
  run.decide();
  run.run_to_the_end([](const auto&) { return 9; });
  EXPECT_EQ(run.cluster().state, store::SweepState::kDone);
  EXPECT_THAT(run.column("samples_per_s"), ElementsAre("9.0", "1.0", "9.0"));
  EXPECT_EQ(store::private_database(run.folder).one<double>("SELECT total(samples_per_s) FROM results"), 19);
}

}  // namespace
}  // namespace trawl
