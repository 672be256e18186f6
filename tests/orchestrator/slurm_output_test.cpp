#include "orchestrator/scheduler/slurm/slurm_output.h"

#include "tests/orchestrator/samples.h"
#include "tests/support.h"

namespace trawl::scheduler {
namespace {

using Result = Submission::Result;

TEST(Sbatch, EveryCapturedAcceptanceGivesItsIdAndCluster) {
  Strings ids;
  for (const auto& [command, result] : read_samples("slurm-22.05/sbatch-success.txt")) {
    if (result.succeeded()) ids.push_back(read_sbatch(result).id + read_sbatch(result).cluster);
  }
  EXPECT_THAT(ids, ElementsAre("1", "2", "3", "4", "5alpha", "1beta", "2beta", "6", "7"));
}

TEST(Sbatch, EveryCapturedRefusalIsFinalExceptAFullQueue) {
  int refusals = 0;
  for (const auto& [command, result] : read_samples("slurm-22.05/sbatch-rejected.txt")) {
    if (result.succeeded()) continue;
    ++refusals;
    EXPECT_EQ(read_sbatch(result).result,
              contains(command, "-A limited") ? Result::kDeferred : Result::kRejected)
        << command;
  }
  EXPECT_EQ(refusals, 25);
}

TEST(Sbatch, AnOutageDefersTheJob) {
  EXPECT_EQ(read_sbatch(read_samples("slurm-22.05/controller-down.txt").at(2).result).result,
            Result::kDeferred);
  EXPECT_EQ(read_sbatch(read_samples("slurm-22.05/slurmdbd-down.txt").at(3).result).result,
            Result::kDeferred);
}

TEST(Sbatch, NoticesAroundTheIdAreKeptOnEitherStream) {
  const std::string text =
      "*** Welcome to Birch. Maintenance on 14 March ***\nsbatch: INFO: 96 GB needs a large "
      "node\n2026\nSubmitted batch job 5012\n";
  for (const CommandResult& result : {CommandResult{.output = text}, CommandResult{.errors = text}}) {
    EXPECT_EQ(read_sbatch(result).id, "5012");
    EXPECT_THAT(read_sbatch(result).message, HasSubstr("Maintenance on 14 March"));
  }
}

TEST(Sbatch, NoAnswerIsNotAFailure) {
  EXPECT_EQ(
      read_sbatch(
          {.status = {1},
           .errors = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"})
          .result,
      Result::kUnknown);
  EXPECT_EQ(read_sbatch({.status = {0, 9}, .timed_out = true}).result, Result::kUnknown);
  EXPECT_EQ(read_sbatch({.output = "thanks\n"}).result, Result::kUnknown);
}

TEST(Squeue, AWaitingJobsEstimateAndACancelledJobsStartAreNotStarts) {
  const auto jobs = read_squeue(
      "CLUSTER: "
      "alpha\n20|PENDING|100|100|400|700||main|Resources|0|a\n21|CANCELLED|100|N/"
      "A|117|117||main|JobHeldUser|0|b\n");
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[0].attempts[0].reason, "Resources");
  EXPECT_FALSE(jobs[0].attempts[0].started);
  EXPECT_FALSE(jobs[1].attempts[0].started);
  EXPECT_FALSE(jobs[1].live);
}

TEST(Squeue, AnUnknownStateIsAJobThatIsStillThere) {
  EXPECT_TRUE(read_squeue("1|EXPEDITING|1|1|N/A|N/A||main|None|0|a\n").at(0).live);
}

TEST(Squeue, AJobThatCanNeverStartIsToldFromOneThatMustWait) {
  const auto is_hopeless = [](const std::string& reason) {
    return read_squeue("1|PENDING|1|1|N/A|N/A||main|" + reason + "|0|a").at(0).hopeless.has_value();
  };
  for (const char* reason : {"PartitionTimeLimit", "QOSMaxCpuPerJobLimit", "QOSMinGRES", "InvalidAccount"})
    EXPECT_TRUE(is_hopeless(reason)) << reason;
  for (const char* reason :
       {"Priority", "QOSMaxJobsPerUserLimit", "ReqNodeNotAvail, Reserved for maintenance", "JobHeldUser"})
    EXPECT_FALSE(is_hopeless(reason)) << reason;
  EXPECT_FALSE(read_squeue("1|PENDING|1|1|N/A|N/A||a,b|PartitionTimeLimit|0|a").at(0).hopeless);
  const auto held = read_squeue("1|PENDING|1|1|N/A|N/A||main|launch failed requeued held|0|a").at(0);
  EXPECT_TRUE(held.held_after_failure && !held.hopeless);
}

TEST(Sacct, ARequeuedJobIsOneJobWithTwoAttempts) {
  auto queue = read_squeue("41|RUNNING|126|137|140|900|node2|long|None|1|a\n");
  merge_accounting(queue, read_sacct("41|RUNNING|126|137|140|Unknown|node2|long|0:0|a\n41|PREEMPTED|120|120|"
                                     "122|126|node2|long|0:0|a\n"));
  ASSERT_EQ(queue.size(), 1);
  ASSERT_EQ(queue[0].attempts.size(), 2);
  EXPECT_TRUE(queue[0].live);
  EXPECT_EQ(queue[0].attempts[0].state, store::JobState::kPreempted);
  EXPECT_EQ(queue[0].attempts[1].started, 140);
}

TEST(Sacct, AStubRowChangesNothingAboutAJob) {
  auto queue = read_squeue("7|COMPLETED|100|100|130|140|node1|main|None|0|a\n");
  merge_accounting(queue, read_sacct("7|COMPLETED|130|Unknown|130|140|node1||0:0|allocation\n"));
  ASSERT_EQ(queue.at(0).attempts.size(), 1);
  EXPECT_EQ(queue[0].attempts[0].eligible, 100);
  EXPECT_EQ(std::ranges::count(queue, "a", &JobStatus::name), 1);
}

TEST(Sacct, AStaleRowDoesNotBringAJobBack) {
  std::vector<JobStatus> queue;
  merge_accounting(
      queue,
      read_sacct(
          "51|RUNNING|1|1|1|Unknown|node1|main|0:0|a\n52|CANCELLED by 1500|1|1|1|9|node1|main|0:0|b\n"));
  ASSERT_EQ(queue.size(), 1);
  EXPECT_EQ(queue[0].attempts[0].state, store::JobState::kCancelled);
}

TEST(Squeue, ANumberThatCannotBeTrueIsUnknown) {
  for (const char* number : {"1e308", "99999999999999", "-7"}) {
    const auto queue = read_squeue(fmt::format("7|RUNNING|{0}|100|130|900|n1|main|None|{0}|a\n", number));
    EXPECT_EQ(queue.at(0).attempts.at(0).attempt, 1) << number;
    EXPECT_EQ(queue[0].attempts[0].submitted, std::nullopt) << number;
    EXPECT_EQ(queue[0].attempts[0].started, 130) << number;
    const auto waits =
        read_slurm_history(fmt::format("7|COMPLETED|9|9|30|40|n1|main|{}|node=1|\n", number), {}, {0, 99});
    EXPECT_EQ(waits.at(0).walltime_s, std::nullopt) << number;
  }
}

}  // namespace
}  // namespace trawl::scheduler
