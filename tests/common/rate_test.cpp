#include "common/measure/stop_rule.h"

#include <cmath>
#include <random>

#include "common/measure/estimate.h"
#include "tests/support.h"

namespace trawl {
namespace {

StepLog series_of(const std::vector<std::pair<int, double>>& runs, double samples = 64) {
  StepLog series;
  for (const auto& [count, seconds] : runs) {
    for (int i = 0; i < count; ++i) series.add({{1, samples, seconds}});
  }
  return series;
}

TEST(Rate, ASlowFirstStepIsWarmUp) {
  const RateEstimate estimate = series_of({{1, 30}, {100, 0.1}}).estimate().value();
  EXPECT_NEAR(estimate.rate(), 640, 1e-6);
  EXPECT_EQ(estimate.warmup.seconds, 30);
  EXPECT_EQ(estimate.measured.steps, 100);
}

TEST(Rate, SeveralSlowStepsAndADrainingQueueAreWarmUp) {
  EXPECT_NEAR(series_of({{5, 1}, {15, 0.1}}).estimate()->rate(), 640, 1e-6);
  EXPECT_NEAR(series_of({{1, 3}, {16, 0.001}, {60, 0.1}}).estimate()->rate(), 640, 1e-6);
}

TEST(Rate, OneStepHasNoRateAndTwoHaveNoInterval) {
  EXPECT_FALSE(series_of({{1, 30}}).estimate());
  EXPECT_FALSE(series_of({{2, 0.1}}).estimate()->margin);
  EXPECT_FALSE(series_of({{9, 0}}).estimate());
}

TEST(Rate, ItIsTotalSamplesOverTotalTimeAndNotAMeanOfRates) {
  StepLog series = series_of({{1, 1}});
  for (int i = 0; i < 400; ++i) series.add({{1, 256, i % 8 == 7 ? 0.45 : 0.05}});
  EXPECT_NEAR(series.estimate()->rate(), 2560, 1e-6);
  EXPECT_TRUE(series.estimate()->bursty);
  EXPECT_FALSE(series_of({{400, 0.05}}).estimate()->bursty);
}

TEST(Rate, ARunThatIsStillSpeedingUpIsNotSettled) {
  EXPECT_FALSE(series_of({{70, 0.2}, {30, 0.1}}).estimate()->settled);
  EXPECT_TRUE(series_of({{30, 0.2}, {70, 0.1}}).estimate()->settled);
}

TEST(Rate, MergingBlocksOfALongRunKeepsTheRate) {
  const RateEstimate estimate = series_of({{1000, 0.01}, {100'000, 0.001}}).estimate().value();
  EXPECT_NEAR(estimate.rate(), 64'000, 1e-3);
  EXPECT_EQ(estimate.warmup.steps + estimate.measured.steps, 101'000);
}

TEST(Rate, AQueueThatDrainsTooGentlyToSeeIsStillWarmUpIfTheWorkloadNamesIt) {
  StepLog series = series_of({{1, 1}});
  for (int i = 0; i < 100; ++i) series.add({{1, 64, (i % 2 == 0 ? 0.02 : 0.18) * (i < 16 ? 0.8 : 1)}});
  EXPECT_GT(series.estimate()->rate(), 655);
  series.set_prefetch(16);
  EXPECT_NEAR(series.estimate()->rate(), 640, 1e-6);
}

TEST(Rate, ASteadySlowingIsDrift) {
  StepLog series = series_of({{1, 1}});
  for (int i = 0; i < 400; ++i) series.add({{1, 64, (i % 2 == 0 ? 0.07 : 0.13) * (1 + i / 2000.0)}});
  EXPECT_TRUE(series.estimate()->drifting);
  EXPECT_FALSE(series_of({{400, 0.1}}).estimate()->drifting);
}

TEST(Rate, AccumulationIsMeasuredInWholeCycles) {
  StepLog series;
  for (int i = 0; i < 23; ++i)
    series.add({.span = {1, 10, i % 4 == 3 ? 0.097 : 0.001}, .ends_cycle = i % 4 == 3});
  EXPECT_NEAR(series.estimate()->rate(), 400, 1e-6);
  EXPECT_NEAR(*series.estimate()->margin, 0, 1e-6);
  EXPECT_EQ(series.reported_steps(), 23);
  EXPECT_EQ(series.steps_per_cycle(), 4);
}

// Steps of 0.1 s and 10 samples, of which the first in each epoch waits another second.
StepLog epochs_of(int steps_each, int steps) {
  StepLog series;
  for (int i = 0; i < steps; ++i) {
    const double wait = i % steps_each == 0 ? 1 : 0;
    series.add({{1, 10, 0.1 + wait, {{"data_wait", wait}}}, i / steps_each});
  }
  return series;
}

TEST(Rate, TheTurnOfAnEpochCountsOnceForEachEpochWhereverTheRunEnds) {
  for (int steps : {21, 39, 205}) {
    const RateEstimate estimate = epochs_of(20, steps).estimate().value();
    EXPECT_NEAR(estimate.steady_rate(), 100, 1e-6);
    EXPECT_NEAR(*estimate.turn_seconds, 1, 1e-6);
    EXPECT_NEAR(estimate.rate(), 200.0 / 3, 1e-6);
    EXPECT_FALSE(estimate.turn_inferred);
  }
  EXPECT_NEAR(epochs_of(1, 30).estimate()->rate(), 10 / 1.1, 1e-6);
}

TEST(Rate, TheFirstTurnIsWarmUpOnceThereIsAnother) {
  StepLog series;
  for (int i = 0; i < 50; ++i) series.add({{1, 10, i == 20 ? 9 : i == 40 ? 1.1 : 0.1}, i / 20});
  EXPECT_NEAR(*series.estimate()->turn_seconds, 1, 1e-6);
}

TEST(Rate, TheTurnIsWeighedByTheRealEpochAndInferredIfNoneWasSeen) {
  for (int steps_each : {20, 1000}) {
    StepLog series = epochs_of(steps_each, 100);
    series.set_epoch_samples(9900);
    EXPECT_NEAR(series.estimate()->rate(), 99, 1e-6);
    EXPECT_EQ(series.estimate()->turn_inferred, steps_each == 1000);
  }
}

TEST(Rate, TheStopWaitsForATurnThatMatters) {
  const auto verdict = [](int steps_each, int steps) {
    StepLog series = epochs_of(steps_each, steps);
    series.set_epoch_samples(10 * steps_each);
    return StopRule({}).judge(series);
  };
  EXPECT_EQ(verdict(100, 90), Stop::kNotYet);
  EXPECT_EQ(verdict(100, 310), Stop::kEnough);
  EXPECT_EQ(verdict(100'000, 90), Stop::kEnough);
}

TEST(Rate, TheStopWaitsForMinTimeAndComesByMaxTime) {
  EXPECT_EQ(StopRule({.min_time = 10}).judge(series_of({{90, 0.1}})), Stop::kNotYet);
  EXPECT_EQ(StopRule({.min_time = 10}).judge(series_of({{110, 0.1}})), Stop::kEnough);
  EXPECT_EQ(StopRule({.within = 0, .max_time = 60}).judge(series_of({{1, 100}, {500, 0.1}})), Stop::kNotYet);
  EXPECT_EQ(StopRule({.within = 0, .max_time = 60}).judge(series_of({{7, 10}})), Stop::kEnough);
}

TEST(Rate, ATrialLosesOnlyWhenItIsBehindAndTheLeadersNoiseCannotExplainThat) {
  const StepLog series = series_of({{10, 0.1}});
  EXPECT_EQ(StopRule({}, Race{1000, 1030, 0.3}).judge(series), Stop::kLost);
  EXPECT_EQ(StopRule({}, Race{660, 680, 0.3}).judge(series), Stop::kNotYet);
  EXPECT_EQ(StopRule({}, Race{630, 1030, 0}).judge(series), Stop::kNotYet);
  EXPECT_EQ(StopRule({.min_time = 10}, Race{1000, 1030, 0.3}).judge(series), Stop::kNotYet);
}

struct Scenario {
  const char* name;
  double correlation;
  // The usual time of a step, by its number, and its mean in the long run.
  double (*seconds)(int step);
  double mean_seconds;
};

// With 10% noise, each step correlated with the one before, measured until the stop rule ends the run.
double coverage(const Scenario& scenario, int runs) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  int covered = 0;
  for (int run = 0; run < runs; ++run) {
    StepLog series;
    StopRule rule({.max_time = HUGE_VAL});
    double noise = normal(random);
    for (int step = 0; rule.judge(series) == Stop::kNotYet; ++step) {
      noise =
          scenario.correlation * noise + std::sqrt(1 - std::pow(scenario.correlation, 2)) * normal(random);
      series.add({{1, 1, scenario.seconds(step) * (1 + 0.1 * noise)}});
    }
    const RateEstimate estimate = series.estimate().value();
    EXPECT_LT(estimate.margin, 0.02);
    if (std::abs(1 / scenario.mean_seconds / estimate.rate() - 1) <= estimate.margin) ++covered;
  }
  return static_cast<double>(covered) / runs;
}

TEST(Rate, TheIntervalCoversTheTrueRate) {
  const auto even = [](int) { return 0.1; };
  for (const Scenario& scenario : std::vector<Scenario>{
           {"independent steps", 0, even, 0.1},
           {"correlation 0.5", 0.5, even, 0.1},
           {"correlation 0.8", 0.8, even, 0.1},
           {"a first step of 30 s", 0, [](int step) { return step == 0 ? 30 : 0.1; }, 0.1},
           {"every eighth step nine times slower", 0, [](int step) { return step % 8 == 7 ? 0.9 : 0.1; },
            0.2},
           {"16 prefetched batches", 0, [](int step) { return step < 16 ? 0.01 : 0.1; }, 0.1}}) {
    const double share = coverage(scenario, 1000);
    std::printf("%s: covered in %.1f%% of runs\n", scenario.name, 100 * share);
    EXPECT_GE(share, 0.90) << scenario.name;
  }
}

}  // namespace
}  // namespace trawl
