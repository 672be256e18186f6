#include "orchestrator/plan/winners.h"

#include <rapidcheck.h>

#include <random>

#include "tests/support.h"

namespace trawl {
namespace {

store::Trial outcome(int configuration, double rate, int workers = 1, int cpus = 1) {
  store::Trial trial{{.gpu = "a100",
                      .params = {{"num_workers", workers}},
                      .resources = {cpus},
                      .swept = {{"x", configuration}}},
                     {.state = TrialState::kDone, .rate = Estimate{rate}}};
  trial.id = fmt::format("{}@{}", configuration, rate);
  trial.configuration = configuration;
  return trial;
}

int winner_among(const std::vector<store::Trial>& outcomes, const spec::Stage& stage = {}) {
  return plan::choose_winners(plan::ranking_of({}, stage, {}), outcomes).at(0).chosen["x"];
}

TEST(Winners, WithinTheToleranceFewerCpusThenFewerWorkersThenTheBestFigureWins) {
  EXPECT_EQ(winner_among({outcome(0, 100, 8), outcome(1, 98, 4), outcome(2, 96, 2)}), 1);
  EXPECT_EQ(winner_among({outcome(0, 100, 1, 8), outcome(1, 98, 4, 2)}), 1);
  EXPECT_EQ(winner_among({outcome(0, 99), outcome(1, 100)}), 1);
  EXPECT_EQ(winner_among({outcome(0, 100, 8), outcome(1, 98, 4)}, {.tolerance = 0}), 0);
}

TEST(Winners, InATieTheUserKeepsWhatTheyHave) {
  const auto winner = [](double rival, const Ranking& ranking) {
    const auto current = [](const std::string& /*gpu*/) { return Settings{{"x", 0}}; };
    return plan::choose_winners(ranking, {outcome(0, 100), outcome(1, rival)}, current).at(0).chosen["x"];
  };
  EXPECT_EQ(winner(102, {.tolerance = 0.03}), 0);
  EXPECT_EQ(winner(104, {.tolerance = 0.03}), 1);
  // Runs differ by 5%, so one of each cannot confirm a gain of a tenth.
  const Ranking confirming{
      .tolerance = 0.03, .noise = {.squares = 20 * 0.05 * 0.05, .freedom = 20}, .confirms = true};
  EXPECT_EQ(winner(110, confirming), 0);
  EXPECT_EQ(winner(120, confirming), 1);
}

TEST(Winners, CompilingCountsAgainstTheLengthOfTheRealJob) {
  std::vector outcomes = {outcome(0, 100), outcome(1, 150)};
  outcomes[1].measurements = {{"compile_s", 300}};
  const auto winner = [&](double samples) {
    return plan::choose_winners({.work = {.samples = samples}}, outcomes).at(0).chosen["x"];
  };
  // They draw level at 90,000 samples.
  EXPECT_EQ(winner(80'000), 0);
  EXPECT_EQ(winner(100'000), 1);
}

TEST(Winners, RepeatsAreAveragedSoOneLuckyRunDoesNotWin) {
  const auto winners = plan::choose_winners(
      {.tolerance = 0.03},
      {outcome(0, 150), outcome(0, 50), outcome(0, 70), outcome(1, 100), outcome(1, 102), outcome(1, 104)});
  EXPECT_EQ(winners[0].chosen["x"], 1);
  EXPECT_DOUBLE_EQ(winners[0].rate.value().value, 102);
  EXPECT_NEAR(winners[0].rate.value().high(), 102 + 4.303 * 2 / std::sqrt(3), 0.01);
}

TEST(Winners, AConfigurationThatOnceRanOutOfMemoryDoesNotWin) {
  auto failed = outcome(0, 0);
  failed.state = TrialState::kOutOfMemory;
  EXPECT_EQ(winner_among({outcome(0, 200), failed, outcome(1, 100)}), 1);
}

TEST(Winners, AnObjectiveMayMinimiseAMetricUnderConstraints) {
  std::vector outcomes = {outcome(0, 1), outcome(1, 1), outcome(2, 1), outcome(3, 1)};
  outcomes[0].measurements = {{"loss", -3}, {"gpu_memory", 50}};
  outcomes[1].measurements = {{"loss", -2}, {"gpu_memory", 40}};
  outcomes[2].measurements = {{"loss", -1}, {"gpu_memory", 30}};
  outcomes[3].measurements = {{"loss", -9}};
  EXPECT_EQ(winner_among(outcomes, {.objective = {"loss", false, {{.metric = "gpu_memory", .max = 40}}}}), 1);
}

TEST(Winners, ARivalWithinNoiseOfTheWinnerIsATieThoughItCannotWin) {
  std::vector outcomes = {outcome(0, 100, 8), outcome(1, 90, 1), outcome(2, 80, 1)};
  for (auto& one : outcomes) one.rate->interval = {one.rate->value - 8, one.rate->value + 8};
  const store::Winner winner = plan::choose_winners({.tolerance = 0.03}, outcomes).at(0);
  EXPECT_EQ(winner.trial, "0@100");
  EXPECT_THAT(winner.tied_with, ElementsAre("1@90"));
}

TEST(Winners, ReadingOrderNeverDecides) {
  EXPECT_TRUE(rc::check([] {
    std::vector<store::Trial> outcomes(12);
    for (int i = 0; i < 12; ++i)
      outcomes[i] = outcome(i / 2, *rc::gen::element(97.1, 99.3, 100.0), 1 + i / 6);
    const Json expected = plan::choose_winners({.tolerance = 0.03}, outcomes);
    std::ranges::shuffle(outcomes, std::mt19937(*rc::gen::arbitrary<unsigned>()));
    RC_ASSERT(dump(Json(plan::choose_winners({.tolerance = 0.03}, outcomes))) == dump(expected));
  }));
}

}  // namespace
}  // namespace trawl
