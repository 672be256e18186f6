#include "common/records/job_folder.h"

#include "tests/support.h"

namespace trawl {
namespace {

TEST(JobFolder, OnlyOneCopyOfAJobClaimsItsWorkButARequeuedOneMayAgain) {
  const TemporaryFolder folder;
  const JobFolder job(folder.path());
  EXPECT_TRUE(job.claim("5012"));
  EXPECT_FALSE(job.claim("5013"));
  EXPECT_TRUE(job.claim("5012"));
}

TEST(JobFolder, WorkCannotBeAddedOnceTheRunnerHasClosedTheQueue) {
  const TemporaryFolder folder;
  const JobFolder job(folder.path());
  EXPECT_TRUE(job.add_work(1, {}));
  EXPECT_FALSE(job.add_work(1, {.trials = {{.id = "late"}}}));
  EXPECT_TRUE(job.read_work(1)->closes_queue());
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace trawl
