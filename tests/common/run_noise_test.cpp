#include <gtest/gtest.h>
#include <random>

#include "common/measure/run_noise.h"

namespace trawl {

namespace {

RunSeries series_of(const std::vector<double>& rates) {
  RunSeries series;
  for (const double rate : rates) series.add({rate}, false, false, {});
  return series;
}

TEST(RunSeries, TheRateIsTheMeanOfTheRunsThatWereNotSlowed) {
  const RunSeries series = series_of({98, 60, 102, 100});
  EXPECT_DOUBLE_EQ(series.mean().value, 100);
  EXPECT_EQ(series.summary().runs, 3);
  EXPECT_DOUBLE_EQ(series.summary().deviation, 0.02);
  EXPECT_EQ(series.summary().slowed, 1);
  EXPECT_DOUBLE_EQ(series.summary().loss, 0.4);
}

TEST(RunSeries, AnotherJobCanGoOnFromItsSummary) {
  const RunSeries first = series_of({97, 100, 103});
  RunSeries resumed(first.mean(), first.summary());
  resumed.add({104}, false, false, {});
  const RunSeries whole = series_of({97, 100, 103, 104});
  EXPECT_DOUBLE_EQ(resumed.mean().value, whole.mean().value);
  EXPECT_NEAR(resumed.summary().deviation, whole.summary().deviation, 1e-12);
}

TEST(RunNoise, IntervalsFromThePooledNoiseCoverTheTruthNineteenTimesInTwenty) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> rate(100, 3);
  int covered = 0, false_gains = 0;
  for (int sweep = 0; sweep < 1000; ++sweep) {
    RunNoise noise;
    std::vector<Estimate> means;
    for (int configuration = 0; configuration < 6; ++configuration) {
      const RunSeries series = series_of({rate(random), rate(random)});
      noise.add(series.summary());
      means.push_back(series.mean());
    }
    const Estimate one = noise.widen(means[0], 2).value(), other = noise.widen(means[1], 2).value();
    covered += one.overlaps({100}) ? 1 : 0;
    false_gains += differ_beyond_noise(one, other) ? 1 : 0;
  }
  EXPECT_NEAR(covered, 955, 25);
  EXPECT_LT(false_gains, 70);
}

TEST(RunNoise, TheLowerEndAllowsForSlowedRuns) {
  RunNoise noise;
  noise.add(series_of({100, 100, 100, 60}).summary());
  EXPECT_DOUBLE_EQ(noise.widen(Estimate{100}, 3).value().low(), 90);
}

TEST(Drift, WidensARateOnlyByWhatTheNoiseBetweenRunsLeavesUnexplained) {
  const RunNoise noise{.squares = 10 * 0.02 * 0.02, .freedom = 10};
  const auto margin_after = [&](std::vector<Drift::Mean> means) {
    Drift drift;
    drift.add(std::move(means));
    return drift.widen(Estimate{100, Interval{98, 102}}, noise).value().margin();
  };
  EXPECT_NEAR(margin_after({{100, 4}, {101, 4}}), 0.02, 1e-9);
  EXPECT_NEAR(margin_after({{40, 1}, {100, 4}, {101, 4}}), 0.02, 1e-9);
  EXPECT_GT(margin_after({{92, 4}, {100, 4}}), 0.1);
}

}  // namespace
}  // namespace trawl
