#include "common/rate.h"

#include <cmath>
#include <random>

#include "tests/support.h"

namespace trawl {
namespace {

StepSeries series_of(const std::vector<std::pair<int, double>>& runs, double samples = 64) {
  StepSeries series;
  for (const auto& [count, seconds] : runs) {
    for (int i = 0; i < count; ++i) series.add({1, samples, seconds});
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
  StepSeries series = series_of({{1, 1}});
  for (int i = 0; i < 400; ++i) series.add({1, 256, i % 8 == 7 ? 0.45 : 0.05});
  EXPECT_NEAR(series.estimate()->rate(), 2560, 1e-6);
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

TEST(Rate, TheStopWaitsForMinTimeAndComesByMaxTime) {
  EXPECT_FALSE(StopRule({.min_time = 10}).seen_enough(series_of({{90, 0.1}})));
  EXPECT_TRUE(StopRule({.min_time = 10}).seen_enough(series_of({{110, 0.1}})));
  EXPECT_FALSE(StopRule({.within = 0, .max_time = 60}).seen_enough(series_of({{1, 100}, {500, 0.1}})));
  EXPECT_TRUE(StopRule({.within = 0, .max_time = 60}).seen_enough(series_of({{7, 10}})));
}

// Steps of 0.1 s with 10% noise, each correlated with the one before, measured until the stop rule ends them.
double coverage(double correlation, int runs) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  int covered = 0;
  for (int run = 0; run < runs; ++run) {
    StepSeries series;
    StopRule rule({.max_time = 1000});
    for (double noise = normal(random); !rule.seen_enough(series);) {
      noise = correlation * noise + std::sqrt(1 - correlation * correlation) * normal(random);
      series.add({1, 1, 0.1 * (1 + 0.1 * noise)});
    }
    const RateEstimate estimate = series.estimate().value();
    EXPECT_LT(estimate.margin, 0.02);
    if (std::abs(10 / estimate.rate() - 1) <= estimate.margin) ++covered;
  }
  return static_cast<double>(covered) / runs;
}

TEST(Rate, TheIntervalCoversTheTrueRateWhenStepsAreCorrelated) {
  for (double correlation : {0.0, 0.5, 0.8}) {
    const double share = coverage(correlation, 1000);
    std::printf("correlation %.1f: covered in %.1f%% of runs\n", correlation, 100 * share);
    EXPECT_GE(share, 0.90) << correlation;
  }
}

}  // namespace
}  // namespace trawl
