#include "orchestrator/control/observe.h"
#include "tests/orchestrator/simulation.h"

namespace trawl {
namespace {

using store::JobState;

const std::string kThreeTrials = "stages: [{sweep: {x: [1, 2, 3]}}]";

// Starts the next job, and ends it in its first trial.
void lose_job_mid_trial(Simulation& run, JobState outcome) {
  const store::OpenJob job = run.job();
  run.start(job);
  run.runner_writes(TrialStarted{job.plan.job, 1, run.trials_of(job)[0].trial});
  run.leave(job, outcome);
}

control::Observation observe(Simulation& run, const std::vector<scheduler::JobStatus>& statuses) {
  control::Observation seen =
      control::observe_job(run.context, run.snapshot(), run.job(), statuses, [] { return ""; });
  run.ledger.commit(seen.records);
  return seen;
}

scheduler::JobStatus copy_of(const store::OpenJob& job, const std::string& id, JobState state) {
  return {.name = job.plan.job,
          .id = id,
          .attempts = {{.state = state}},
          .live = state == JobState::kQueued || state == JobState::kRunning};
}

TEST(JobEnd, ATrialThatKeepsTakingItsJobDownIsGivenUpAndItsNeighboursRun) {
  Simulation run(kThreeTrials);
  for (int i = 0; i < 4; ++i) lose_job_mid_trial(run, JobState::kNodeFailure);
  run.run_to_the_end([](const auto&) { return 1; });
  EXPECT_THAT(run.column("state"), ElementsAre("failed", "done", "done"));
}

TEST(JobEnd, PreemptionDoesNotUseUpRetries) {
  Simulation run(kThreeTrials);
  for (int i = 0; i < 10; ++i) lose_job_mid_trial(run, JobState::kPreempted);
  EXPECT_THAT(run.column("state"), ElementsAre("pending", "pending", "pending"));
}

TEST(JobEnd, TheSchedulersOutOfMemoryCostsOnlyTheRunningTrial) {
  Simulation run(kThreeTrials);
  lose_job_mid_trial(run, JobState::kOutOfMemory);
  EXPECT_THAT(run.column("state"), ElementsAre("oom", "pending", "pending"));
}

TEST(JobEnd, AnEarlierTrialsOutOfMemoryIsNotBlamedOnTheOneThatTheWalltimeCut) {
  Simulation run(kThreeTrials);
  const store::OpenJob job = run.job();
  run.start(job);
  run.runner_writes(TrialStarted{job.plan.job, 1, run.trials_of(job)[0].trial});
  run.runner_writes(AttemptEnded{job.plan.job, 1, Departure::kWalltime});
  run.leave(job, JobState::kOutOfMemory);
  EXPECT_THAT(run.column("state"), ElementsAre("pending", "pending", "pending"));
}

TEST(JobEnd, AJobThatAPersonCancelledStaysCancelled) {
  Simulation run(kThreeTrials);
  lose_job_mid_trial(run, JobState::kCancelled);
  EXPECT_THAT(run.column("state"), ElementsAre("cancelled", "cancelled", "cancelled"));
  EXPECT_TRUE(run.snapshot().finished);
}

TEST(JobEnd, AResultThatShowsUpLateIsWaitedFor) {
  Simulation run("stages: [{}]");
  run.context.files_can_lag = true;
  const store::OpenJob job = run.job();
  run.start(job);
  run.leave(job, JobState::kCompleted);
  run.context.now += 40;
  run.decide();
  run.measure(job.plan.job, run.trials_of(job)[0].trial, 5);
  run.decide();
  EXPECT_EQ(run.cluster().state, store::SweepState::kDone);
  EXPECT_EQ(run.snapshot().last_job, 1);
}

TEST(JobEnd, AResultAfterTheWaitIsStillRecordedButChangesNoDecision) {
  Simulation run("stages: [{sweep: {x: [1, 2]}}]");
  const store::OpenJob job = run.job();
  const auto trials = run.trials_of(job);
  run.start(job);
  run.measure(job.plan.job, trials[0].trial, 5);
  run.leave(job, JobState::kCancelled);
  run.measure(job.plan.job, trials[1].trial, 50);
  run.decide();
  EXPECT_THAT(run.column("state"), ElementsAre("done", "done"));
  EXPECT_EQ(run.snapshot().stages[0].decision->winners[0].trial, trials[0].trial);
}

TEST(Submission, AJobWithNoReplyIsAdoptedIfItIsThere) {
  Simulation run(kThreeTrials);
  run.record(store::SubmissionChanged{run.job().plan.job, store::SubmissionState::kSending});
  observe(run, {copy_of(run.job(), "77", JobState::kQueued)});
  EXPECT_EQ(run.job().scheduler_id, "77");
  EXPECT_EQ(run.job().submission, store::SubmissionState::kAccepted);
}

TEST(Submission, ItIsSentAgainOnlyOnceItIsKnownToBeAbsent) {
  Simulation run(kThreeTrials);
  run.record(store::SubmissionChanged{run.job().plan.job, store::SubmissionState::kSending});
  run.context.now += 59;
  observe(run, {});
  EXPECT_EQ(run.job().submission, store::SubmissionState::kSending);
  run.context.now += 2;
  observe(run, {});
  EXPECT_EQ(run.job().submission, store::SubmissionState::kUnsent);
}

TEST(Submission, OfTwoCopiesTheOneThatClaimedTheWorkCountsAndTheOtherIsCancelled) {
  Simulation run(kThreeTrials);
  const store::OpenJob job = run.job();
  run.record(store::SubmissionChanged{job.plan.job, store::SubmissionState::kAccepted, "2"});
  observe(run, {copy_of(job, "1", JobState::kRunning), copy_of(job, "2", JobState::kCompleted)});
  EXPECT_FALSE(run.job().left);
  run.runner_writes(AttemptStarted{job.plan.job, 1, "1", 0, Json::object()});
  const auto seen =
      observe(run, {copy_of(job, "1", JobState::kRunning), copy_of(job, "3", JobState::kQueued)});
  EXPECT_EQ(run.job().scheduler_id, "1");
  ASSERT_EQ(seen.to_cancel.size(), 1);
  EXPECT_EQ(seen.to_cancel[0].id, "3");
}

TEST(Submission, AJobThatVanishedAndRecordedNothingIsLost) {
  Simulation run(kThreeTrials);
  observe(run, {copy_of(run.job(), "77", JobState::kQueued)});
  observe(run, {});
  EXPECT_EQ(run.job().left->outcome, JobState::kLost);
}

}  // namespace
}  // namespace trawl
