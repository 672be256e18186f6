#include "orchestrator/importing/export_file.h"
#include "orchestrator/importing/rows.h"
#include "tests/orchestrator/made_up_trials.h"
#include "tests/support.h"

namespace trawl::importing {
namespace {

TEST(ExportedRow, IsReadBackAsItWasWritten) {
  store::Trial trial = trial_at(1, 32, 100);
  trial.cache = CacheState::kCold;
  trial.flags = {"drift"};
  trial.measurements = {{"loss", 0.5}};
  trial.env = {{"THREADS", "2"}};
  EXPECT_EQ(Json(checked_result(trial)), Json(trial));
}

TEST(ExportedRow, AFieldThatTrawlWouldNotWriteIsNamed) {
  const std::vector<std::tuple<std::string, Json, std::string>> edits = {
      {"state", "finished", "'state' must be a trial's state"},
      {"mode", "test", "'mode' must be a mode"},
      {"gpu", nullptr, "it has no 'gpu'"},
      {"samples_per_s", -1, "not negative"},
      {"ci95", Json::array({2, 1}), "[low, high]"},
      {"resources", Json{{"cpus", 0}}, "must be from 1"}};
  for (const auto& [name, value, cause] : edits) {
    Json row = trial_at(1, 32, 100);
    row[name] = value;
    EXPECT_THAT(complaint_of([&] { checked_result(row); }), HasSubstr(cause));
  }
}

TEST(ImportedRows, TheLatestResultOfEachTrialIsKeptUnlessTheJournalsHaveIt) {
  store::Trial retried = trial_at(2, 64, 200);
  retried.ended = 50;
  const auto rows = newest_rows(
      {trial_at(10, 8, 1), trial_that(TrialState::kFailed, 2, 64), trial_that(TrialState::kPending, 4, 16)},
      {retried, trial_at(1, 32, 100)}, {{"s1-a1", 1}});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(Json(rows[0]), Json(retried));
  EXPECT_EQ(rows[1].id, "s1-a10");
}

TEST(ImportedRows, TellTheStagesAndClustersOfTheirSweep) {
  store::Trial elsewhere = trial_at(7, 32, 100);
  elsewhere.cluster = "other";
  elsewhere.stage = "data";
  elsewhere.mode = Mode::kNoop;
  const spec::Sweep sweep = sweep_of_rows({trial_at(9, 32, 100), elsewhere});
  EXPECT_EQ(sweep.name, "demo");
  EXPECT_EQ(sweep.submitted, 7);
  EXPECT_EQ(sweep.stages.at(1).mode, Mode::kNoop);
  EXPECT_EQ(sweep.clusters.at(1).site.name, "other");
}

}  // namespace
}  // namespace trawl::importing
