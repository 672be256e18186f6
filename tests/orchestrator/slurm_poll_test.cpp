#include <fmt/format.h>

#include "orchestrator/scheduler/scheduler.h"
#include "tests/support.h"

namespace trawl::scheduler {
namespace {

// A real Slurm takes minutes to queue so many, so a script answers.
TEST(SlurmPoll, TenThousandJobsAreFoundWithOneQuestionAmongTheUsersOthers) {
  constexpr int kJobs = 10'000;
  const TemporaryFolder folder;
  std::vector<store::OpenJob> states(kJobs);
  std::vector<Job> jobs;
  std::string queue = "1|PENDING|5|5|N/A|N/A||main|Priority|0|not trawl's\n";
  for (int i = 0; i < kJobs; ++i) {
    states[i].plan.job = fmt::format("trawl-0123456789-a{}", i + 1);
    jobs.push_back({states[i], JobFolder(folder.path())});
    queue += fmt::format("{}|PENDING|5|5|N/A|N/A||main|Priority|0|{}\n", i + 2, states[i].plan.job);
  }
  write_file(folder.path() / "squeue.answer", queue);
  create_once(folder.path() / "squeue", "#!/bin/sh\necho once >>\"$0.asked\"; /bin/cat \"$0.answer\"\n",
              0700);

  const Poll poll = slurm_traits().connect({}, {{"PATH", folder.path()}})->poll(jobs);
  EXPECT_EQ(poll.statuses.size(), kJobs);
  EXPECT_EQ(poll.statuses.at(0).name, "trawl-0123456789-a1");
  EXPECT_THAT(poll.notices, IsEmpty());
  EXPECT_EQ(read_file(folder.path() / "squeue.asked"), "once\n");
}

}  // namespace
}  // namespace trawl::scheduler
