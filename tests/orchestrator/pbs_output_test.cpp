#include "orchestrator/scheduler/pbs/pbs_output.h"

#include "orchestrator/scheduler/discover.h"
#include "orchestrator/scheduler/pbs/pbs_site.h"
#include "orchestrator/scheduler/slurm/slurm_site.h"
#include "orchestrator/spec/site/this_machine.h"
#include "tests/orchestrator/samples.h"
#include "tests/orchestrator/sweep_files.h"

namespace trawl::scheduler {
namespace {

std::vector<Sample> pbs_samples(const std::string& name, const std::string& command) {
  auto samples = read_samples("openpbs-23.06/" + name + ".txt");
  std::erase_if(samples, [&](const Sample& sample) {
    return !sample.command.starts_with(command) || contains(sample.command, "| grep");
  });
  return samples;
}

// Of the first full listing in that file.
std::vector<JobStatus> listed_in(const std::string& name,
                                 const std::string& command = "qstat -x -f -F json") {
  return read_qstat(pbs_samples(name, command).at(0).result.output);
}

Strings states_of(const std::vector<JobStatus>& statuses) {
  Strings states;
  for (const auto& status : statuses) states.emplace_back(name_of(status.attempts.back().state));
  return states;
}

TEST(Qsub, CapturedAnswersAreToldApart) {
  EXPECT_EQ(read_qsub(pbs_samples("qsub-success", "qsub job.sh").at(0).result).id, "32.login1");
  EXPECT_EQ(read_qsub(pbs_samples("server-down", "qsub").at(0).result).result, Submission::Result::kDeferred);
  int refusals = 0;
  for (const auto& [command, result] : pbs_samples("qsub-rejected", "qsub")) {
    if (result.succeeded()) continue;
    ++refusals;
    const bool may_pass = contains(command, "-q limited") || contains(command, "-q closed");
    EXPECT_EQ(read_qsub(result).result,
              may_pass ? Submission::Result::kDeferred : Submission::Result::kRejected)
        << command;
  }
  EXPECT_GT(refusals, 15);
}

TEST(Qsub, ANoticeIsNotTheIdAndALostAnswerIsNotARefusal) {
  EXPECT_EQ(read_qsub({.output = "Maintenance on 14 March\n731.head.hpc.example.org\n"}).id,
            "731.head.hpc.example.org");
  EXPECT_EQ(read_qsub({.status = {255}, .errors = "qsub: End of File\n"}).result,
            Submission::Result::kUnknown);
}

TEST(Qstat, EveryCapturedStateIsRead) {
  EXPECT_THAT(states_of(listed_in("queued-running", "qstat -f -F json")),
              ElementsAre("running", "queued", "queued"));
  EXPECT_THAT(states_of(listed_in("finished")), ElementsAre("completed"));
  EXPECT_THAT(states_of(listed_in("failed")), ElementsAre("failed", "failed"));
  EXPECT_THAT(states_of(listed_in("walltime")), ElementsAre("timeout"));
  EXPECT_THAT(states_of(listed_in("deleted")), ElementsAre("cancelled", "cancelled"));
  EXPECT_FALSE(listed_in("deleted")[0].attempts[0].started);
  EXPECT_THAT(*listed_in("qsub-success", "qstat -f -F json").at(0).hopeless, HasSubstr("Can Never Run"));
}

TEST(Qstat, TimesAreReadAndARerunsWaitIsUnknown) {
  const store::AttemptObserved running = listed_in("queued-running", "qstat -f -F json")[0].attempts[0];
  EXPECT_EQ(running.started, 1798196126);
  EXPECT_EQ(running.eligible, 1798196126);
  store::AttemptObserved rerun = listed_in("rerun").at(0).attempts[0];
  // The first launch never reached the runner, so all of the time before this one was waiting.
  number_pbs_attempt(rerun, {*rerun.started + 1});
  EXPECT_EQ(rerun.attempt, 1);
  EXPECT_TRUE(rerun.eligible);
  number_pbs_attempt(rerun, {*rerun.started - 3600, *rerun.started + 1});
  EXPECT_EQ(rerun.attempt, 2);
  EXPECT_FALSE(rerun.eligible);
  EXPECT_FALSE(rerun.submitted);
}

TEST(Qstat, CommentsTellPreemptionFromDeletionAndAnOutageFromTheImpossible) {
  const auto job = [](const char* state, const char* comment) {
    return read_qstat(
               dump(Json{
                   {"Jobs", {{"1.head", {{"job_state", state}, {"substate", 91}, {"comment", comment}}}}}}))
        .at(0);
  };
  EXPECT_EQ(job("F", "Job run at noon on (a:ngpus=4) and terminated by Scheduler@head").attempts[0].state,
            store::JobState::kPreempted);
  EXPECT_EQ(
      job("F", "User has reached queue preemptable running job limit. and terminated").attempts[0].state,
      store::JobState::kCancelled);
  EXPECT_FALSE(
      job("Q", "Can Never Run: Insufficient amount of server resource: eagle_fs (True != False)").hopeless);
}

TEST(Qstat, InvalidJsonCostsNoJobItsState) {
  int invalid = 0;
  for (const auto& [command, result] : pbs_samples("json-odd-values", "qstat -f -F json")) {
    invalid += Json::accept(result.output) ? 0 : 1;
    const auto jobs = read_qstat(result.output);
    ASSERT_FALSE(jobs.empty()) << command;
    for (const auto& job : jobs) EXPECT_THAT(*job.attempts[0].reason, HasSubstr("held")) << command;
  }
  EXPECT_GT(invalid, 5);
  EXPECT_THAT(states_of(read_qstat(R"({
    "Jobs":{
        "1.head":{
            "Variable_List":{ "GREETING":"it\'s", "TAGS":"a\,b" },
            "job_state":"R"
        },
        "2.head":{
            "job_state":"Q"
        }
    }
})")),
              ElementsAre("running", "queued"));
}

TEST(Qstat, AShortenedIdIsTheSameJobAndALongerNumberIsNot) {
  const std::string full = "731.head.hpc.example.org";
  for (const char* same : {"731.head", "731.head.hpc.e*", "731"})
    EXPECT_TRUE(is_same_pbs_job(full, same)) << same;
  for (const char* other : {"7310.head", "73.head", "731.header", "731.tail"})
    EXPECT_FALSE(is_same_pbs_job(full, other)) << other;
}

TEST(Discover, PbsNodesAndQueuesBecomeASiteFile) {
  const std::string text =
      describe_pbs_site(pbs_samples("pbsnodes", "pbsnodes -a -F json").at(0).result.output,
                        pbs_samples("cluster", "qstat -Q -f -F json").at(0).result.output, "workq");
  const spec::Site site = load(kAnyProgram, {}, text).sweep.clusters[0].site;
  EXPECT_EQ(site.find_gpu("gpu")->cpus, 4);
  ASSERT_EQ(site.partitions.size(), 4);
  EXPECT_EQ(site.partitions[0].name, "workq");
  EXPECT_EQ(site.partitions[1].max_time, 3600);
}

TEST(Discover, SlurmsWaysOfListingGpusBecomeASiteFile) {
  const std::string text = describe_slurm_site(
      "long|up|infinite|64|512000|gpu:A100:4(S:0,1),shard:8\nmain*|up|2-00:00:00|32|128000|gpu:2\nmain*|up|2-"
      "00:00:00|8|1000|(null)\n"
      "mig|up|5:00|14|70000|gpu:1g.5gb:7(S:0)\nold|down|5:00|8|1000|gpu:k80:8\n");
  const spec::Site site = load(kAnyProgram, {}, text).sweep.clusters[0].site;
  EXPECT_THAT(site.gpu_names(), ElementsAre("1g.5gb", "a100", "gpu"));
  EXPECT_EQ(site.find_gpu("a100")->gres, "A100");
  EXPECT_EQ(site.find_gpu("a100")->cpus, 16);
  EXPECT_EQ(site.find_gpu("gpu")->gres, "");
  EXPECT_THAT(site.partitions[0].gpus, ElementsAre("cpu", "gpu"));
  EXPECT_FALSE(site.partitions[1].max_time);
  EXPECT_EQ(site.partitions[2].max_time, 300);
}

TEST(Discover, AnAmountThatCannotBeTrueIsLeftOut) {
  const std::string text =
      describe_slurm_site("main|up|5:00|64+|9223372036854775807|gpu:a100:4,gpu:v100:9223372036854775807\n");
  EXPECT_THAT(text, HasSubstr("gpus:\n  a100: {gres: a100, cpus: 16}\n\n"));
  EXPECT_EQ(spec::parse_gpu_listing("0, GPU-1, 1e308, NVIDIA A100\n", {}).at(0).memory, std::nullopt);
}

TEST(Qstat, ANumberThatCannotBeTrueIsUnknown) {
  const auto jobs = read_qstat(
      R"({"Jobs": {"7.head": {"job_state": "F", "Exit_status": 1e308, "qtime": -1e308, "stime": 130}}})");
  EXPECT_EQ(jobs.at(0).attempts.at(0).state, store::JobState::kFailed);
  EXPECT_EQ(jobs[0].attempts[0].submitted, std::nullopt);
  EXPECT_EQ(jobs[0].attempts[0].started, 130);
}

}  // namespace
}  // namespace trawl::scheduler
