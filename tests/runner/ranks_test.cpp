#include <fmt/format.h>

#include "tests/support.h"
#include "worker/runner/ranks/job_events.h"
#include "worker/runner/ranks/mpi_profile.h"

namespace trawl::runner {
namespace {

// Steps of 10 samples, with those times in turn.
std::string steps_taking(const std::vector<double>& times, std::size_t count = 41) {
  std::string lines;
  for (std::size_t i = 0; i < count; ++i)
    lines += dump(Json{{"event", "step"}, {"samples", 10}, {"seconds", times[i % times.size()]}}) + "\n";
  return lines;
}

double rate_after_first_step(const Reported& job) {
  return job.steps.after_first().samples / job.steps.after_first().seconds;
}

TEST(JobEvents, RanksThatDrawTheLineBetweenStepsDifferentlyAreNotTakenForSlower) {
  Reported job;
  JobEvents events(2, true, true, job);
  events.take(0, steps_taking({0.05, 0.15}));
  events.take(1, steps_taking({0.15, 0.05}));
  events.merge();
  EXPECT_NEAR(rate_after_first_step(job), 200, 1e-6);
}

TEST(JobEvents, TheSlowestRankSetsThePaceAndUnfinishedStepsDoNotCount) {
  Reported job;
  JobEvents events(2, true, true, job);
  events.take(0, steps_taking({0.1}));
  events.merge();
  EXPECT_EQ(job.steps.reported_steps(), 0);
  events.take(1, steps_taking({0.4}, 10));
  events.merge();
  EXPECT_EQ(job.steps.reported_steps(), 10);
  EXPECT_NEAR(rate_after_first_step(job), 50, 1e-6);
}

TEST(JobEvents, AnUnannouncedRankThatIsHeardOfLateCountsInEveryStep) {
  for (const std::size_t count : {41, 3000}) {
    Reported job;
    JobEvents events(1, false, true, job);
    for (const int rank : {0, 1}) {
      events.take(rank, steps_taking({0.1}, count));
      events.merge();
      EXPECT_NEAR(rate_after_first_step(job), 100 * (rank + 1), 1e-6);
    }
  }
}

std::string sample_mpi_profile(int rank) {
  return read_file(fmt::format("{}/mpitrace/mpi_profile.7.{}", TRAWL_SAMPLES, rank));
}

TEST(MpiProfile, AFileThatIsCutAnywhereIsRefused) {
  for (const int rank : {0, 1}) {
    const std::string text = sample_mpi_profile(rank);
    EXPECT_EQ(parse_mpi_profile(text, rank, 2).collectives.size(), 4);
    for (std::size_t size = 0; size <= text.find_last_not_of('\n') + 1; ++size)
      EXPECT_EQ(complaint_of<Failure>([&] { parse_mpi_profile(text.substr(0, size), rank, 2); }),
                "is cut off")
          << size;
  }
}

TEST(MpiProfile, AFigureThatWouldOverflowASumIsRefused) {
  std::string text = sample_mpi_profile(1);
  text.replace(text.find("6.469"), 5, "1e308");
  EXPECT_THAT(complaint_of<Failure>([&] { parse_mpi_profile(text, 1, 2); }),
              HasSubstr("has a line that mpitrace does not write"));
}

TEST(MpiProfile, FilesOfAnotherRunOrOfTooFewRanksAreRefused) {
  const TemporaryFolder folder;
  const auto error_message = [&](int ranks) {
    return complaint_of<Failure>([&] { read_mpi_profiles(folder.path(), ranks); });
  };
  EXPECT_THAT(error_message(2), HasSubstr("MPI_Finalize"));
  write_file(folder.path() / "mpi_profile.7.0", sample_mpi_profile(0));
  EXPECT_THAT(error_message(2), HasSubstr("no mpi_profile file of rank 1"));
  write_file(folder.path() / "mpi_profile.7.1225101500.1", sample_mpi_profile(1));
  EXPECT_EQ(error_message(2), "");
  EXPECT_THAT(error_message(4), HasSubstr("is not of rank 0 of 4"));
  write_file(folder.path() / "mpi_profile.8.0", sample_mpi_profile(0));
  EXPECT_THAT(error_message(2), HasSubstr("more than one MPI run"));
}

}  // namespace
}  // namespace trawl::runner
