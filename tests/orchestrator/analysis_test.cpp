// Repeats, pivots, history and comparisons.
#include "orchestrator/analysis/compare/comparison.h"
#include "orchestrator/analysis/tables/history.h"
#include "orchestrator/analysis/tables/pivot.h"
#include "orchestrator/output/formats.h"
#include "tests/orchestrator/made_up_trials.h"
#include "tests/support.h"

namespace trawl::analysis {
namespace {

TrialSource source_with(std::vector<store::Trial> trials) { return source_of(std::move(trials)); }

TEST(Repeats, GiveTheirMeanWithAStudentIntervalAndAreNamedByTheMiddleOne) {
  const auto folded = plan::fold_repeats({trial_at(1, 32, 120), trial_at(2, 32, 90), trial_at(3, 32, 105),
                                          trial_that(TrialState::kFailed, 4, 32)},
                                         {});
  ASSERT_EQ(folded.size(), 1);
  EXPECT_EQ(folded[0].id, "s1-a3");
  EXPECT_EQ(std::pair(folded[0].repeats, folded[0].failed_repeats), std::pair(3, 1));
  EXPECT_DOUBLE_EQ(folded[0].rate.value().value, 105);
  EXPECT_NEAR(folded[0].rate.value().high(), 105 + 4.303 * 15 / std::sqrt(3), 0.01);
  EXPECT_TRUE(folded[0].can_win());
}

TEST(Repeats, OneRunKeepsItsOwnIntervalAndOneLackOfMemoryRulesAllOut) {
  const auto folded = plan::fold_repeats(
      {trial_at(1, 32, 100), trial_at(2, 64, 200), trial_that(TrialState::kOutOfMemory, 3, 64)}, {});
  EXPECT_EQ(folded.at(0).rate, trial_at(1, 32, 100).rate);
  EXPECT_EQ(folded.at(1).state, TrialState::kOutOfMemory);
  EXPECT_FALSE(folded.at(1).can_win());
}

// Batch size 64 is the fastest, and takes more memory than the stage allows.
struct LimitedStage {
  LimitedStage() {
    for (store::Trial& trial : trials) trial.measurements["gpu_memory"] = trial.params["batch_size"];
  }

  Source<plan::Configuration> configurations() const {
    return configurations_of(
        source_of(trials),
        {.stages = {{.name = "tune", .objective = {.constraints = {{.metric = "gpu_memory", .max = 40}}}}}});
  }

  std::string pivot_cells(const std::string& keys) const {
    const Fields fields = Fields::of_trials(source_of(trials));
    const Pivot pivot =
        make_pivot(configurations(), [](const store::Trial& trial) { return Json(trial); },
                   fields.find_all({keys}, "--pivot"), {fields.find("samples_per_s", "--columns")});
    Strings lines;
    for (const Json& row : pivot.rows) {
      Strings cells;
      for (const Field& column : pivot.columns) cells.push_back(output::field_cell(column, row));
      lines.push_back(join(cells, ","));
    }
    return join(lines, "\n");
  }

  std::vector<store::Trial> trials = {trial_at(1, 32, 100), trial_at(2, 64, 200),
                                      trial_at(3, 32, 300, "h100"), trial_at(4, 32, 500, "h100")};
};

TEST(Pivot, ACellAveragesRepeatsAndSaysWhenTheObjectiveRulesItOut) {
  EXPECT_EQ(LimitedStage().pivot_cells("gpu,batch_size"), "train,a100,100,ruled out\ntrain,h100,400,");
}

TEST(Pivot, ACellIsTheFastestConfigurationThatTheObjectiveAllows) {
  EXPECT_EQ(LimitedStage().pivot_cells("gpu"), "train,a100,100\ntrain,h100,400");
}

TEST(History, LeavesOutWhatTheObjectiveRuledOut) {
  const auto rows = benchmark_history({LimitedStage().configurations()});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].trial_id, "s1-a1");
  EXPECT_THAT(rows[0].configuration, HasSubstr("batch_size=32"));
}

TEST(History, ASweepThatIsRunAgainReplacesItsRowEvenIfItIsSlower) {
  const auto first = configurations_of(source_with({trial_at(1, 32, 200)}));
  const auto again = configurations_of(source_with({trial_at(2, 32, 100)}));
  for (const auto& rows : {benchmark_history({first, again}), benchmark_history({again, first})}) {
    ASSERT_EQ(rows.size(), 1);
    EXPECT_EQ(rows[0].samples_per_s, 100);
  }
}

TEST(Comparison, EachConfigurationGetsAVerdict) {
  const Comparison comparison = compare_trials(
      source_with({trial_at(1, 1, 100), trial_at(2, 2, 100), trial_at(3, 3, 100), trial_at(4, 4, 100),
                   trial_that(TrialState::kFailed, 5, 5), trial_at(6, 6, 100), trial_at(7, 7, 100)}),
      source_with({trial_at(11, 1, 150), trial_at(12, 2, 50), trial_at(13, 3, 101),
                   trial_that(TrialState::kTimeout, 14, 4), trial_at(15, 5, 100),
                   trial_that(TrialState::kCancelled, 16, 6), trial_at(18, 8, 100)}),
      std::nullopt);
  Strings verdicts;
  for (const auto& row : comparison.configurations) verdicts.emplace_back(name_of(row.verdict));
  EXPECT_THAT(verdicts, ElementsAre("faster", "slower", "within_noise", "broken", "mended", "not_run",
                                    "added", "removed"));
  EXPECT_NEAR(comparison.configurations[1].change.value(), -0.5, 1e-9);
}

TEST(Comparison, AllowsMoreNoiseBetweenNodesAndNamesWhatChanged) {
  store::Trial before = trial_at(1, 32, 100), after = trial_at(2, 32, 93);
  const auto compared_on = [&](const char* host) {
    before.provenance = {{"host", "n1"}};
    after.provenance = {{"host", host}};
    return compare_trials(source_with({before}), source_with({after}), std::nullopt);
  };
  EXPECT_EQ(compared_on("n1").configurations.at(0).verdict, Change::kSlower);
  EXPECT_EQ(compared_on("n2").configurations.at(0).verdict, Change::kWithinNoise);
  EXPECT_EQ(compared_on("n2").provenance.at(0).name, "host");
}

TEST(Comparison, TheGateFailsOnAFallBeyondNoiseOrWhenNothingWasCompared) {
  const auto gate_at = [](Change verdict, double change) {
    return judge_comparison({{.verdict = verdict, .change = change}}, 0.05, false);
  };
  EXPECT_FALSE(gate_at(Change::kSlower, -0.06).passed);
  EXPECT_TRUE(gate_at(Change::kSlower, -0.04).passed);
  EXPECT_TRUE(gate_at(Change::kWithinNoise, -0.06).passed);
  EXPECT_THAT(gate_at(Change::kWithinNoise, -0.06).warnings, ElementsAre(HasSubstr("within noise")));
  EXPECT_THAT(judge_comparison({}, 0.05, false).failures,
              ElementsAre(HasSubstr("nothing could be compared")));
}

}  // namespace
}  // namespace trawl::analysis
