#include "worker/runner/job/trial_selector.h"

#include "tests/runner/simulated_search.h"
#include "tests/support.h"
#include "worker/runner/job/largest_batch.h"

namespace trawl::runner {
namespace {

using Outcome = std::function<TrialResult(const Run&)>;

TrialResult done_at(double rate, CacheState cache = CacheState::kWarm) {
  return {
      .state = TrialState::kDone, .rate = Estimate{rate, Interval{rate * 0.98, rate * 1.02}}, .cache = cache};
}

std::deque<TrialOrder> orders_with(const std::vector<Json>& params) {
  std::deque<TrialOrder> orders;
  for (const Json& one : params)
    orders.push_back(
        {{.gpu = "a100", .params = one}, std::string(1, static_cast<char>('a' + orders.size()))});
  return orders;
}

// A letter for each run, with ! if it is not started.
std::string runs_of(TrialSelector selector, const Outcome& outcome) {
  std::string runs;
  while (const auto run = selector.next()) {
    runs += run->order.id + (run->skip_reason ? "!" : "");
    TrialResult result = run->skip_reason
                             ? TrialResult{.state = TrialState::kOutOfMemory, .flags = {"not_run"}}
                             : outcome(*run);
    selector.learn(*run, result);
  }
  return runs;
}

// Each trial's rate in its first run and in its second.
std::string runs_with_rates(const std::vector<std::array<double, 2>>& rates, bool node_is_fresh = false) {
  const StageRules rules{.tolerance = 0.03, .remeasure = 3};
  return runs_of({rules, orders_with(std::vector<Json>(rates.size(), Json::object())), {}, node_is_fresh},
                 [&](const Run& run) { return done_at(rates.at(run.order.id[0] - 'a').at(run.number - 1)); });
}

TEST(TrialSelector, TheWinnerIsMeasuredAgainAndSoIsWhoeverThenLeads) {
  EXPECT_EQ(runs_with_rates({{50, 50}, {100, 100}, {70, 70}}), "abcb");
  EXPECT_EQ(runs_with_rates({{50, 50}, {100, 60}, {70, 70}}), "abcbc");
  EXPECT_EQ(runs_with_rates({{99.9, 99}, {100, 100}, {70, 70}}), "abcba");
  EXPECT_EQ(runs_with_rates(std::vector(9, std::array{100.0, 1.0})), "abcdefghiabcdef");
}

TEST(TrialSelector, WhatRanFirstOnANodeGetsASecondChanceAndTheNextTooIfThatHelped) {
  EXPECT_EQ(runs_with_rates({{10, 10}, {20, 20}, {100, 100}}, true), "abcac");
  EXPECT_EQ(runs_with_rates({{10, 50}, {20, 20}, {100, 100}}, true), "abcabc");
}

TEST(TrialSelector, ATrialThatReadStorageIsMeasuredAgainIfTheBestReadTheCache) {
  const StageRules rules{.remeasure = 1};
  EXPECT_EQ(runs_of({rules, orders_with(std::vector<Json>(3, Json::object())), {}, false},
                    [](const auto& run) {
                      return run.order.id == "b" ? done_at(900, CacheState::kCold)
                                                 : done_at(run.order.id == "c" ? 9000 : 10);
                    }),
            "abcbc");
}

TEST(TrialSelector, NoLargerBatchIsTriedAfterASmallerRanOutOfMemory) {
  const StageRules rules;
  const auto trial = [](int work, int workers, const char* precision) {
    return Json{{"batch_size", work}, {"num_workers", workers}, {"precision", precision}};
  };
  const auto orders = orders_with({trial(128, 2, "fp32"), trial(256, 2, "fp32"), trial(256, 4, "fp32"),
                                   trial(256, 1, "fp32"), trial(256, 2, "bf16"), trial(64, 2, "fp32")});
  const auto runs_after = [&](const std::string& cause) {
    return runs_of({rules, orders, {}, false}, [&](const auto& run) {
      return run.order.id == "a" ? TrialResult{.state = TrialState::kOutOfMemory, .cause = cause}
                                 : done_at(1);
    });
  };
  // Fewer workers may save the host's memory, but not the GPU's.
  for (const char* cause :
       {"raise resources.mem", "MemoryError", "DefaultCPUAllocator: can't allocate memory"})
    EXPECT_EQ(runs_after(cause), "ab!c!def") << cause;
  EXPECT_EQ(runs_after("torch.OutOfMemoryError: CUDA out of memory"), "ab!c!d!ef");
}

Axis numbers(const std::string& name, int count) {
  Axis axis{{name}};
  for (int value = 1; value <= count; ++value) axis.rows.push_back(Json::array({value}));
  return axis;
}

TEST(TrialSelector, ASearchKeepsToExclusionsRepeatsNothingAndEndsOnTheLeanestOfTheBest) {
  const StageRules rules{.tolerance = 0.03,
                         .space = {{numbers("resources.cpus", 8), numbers("x", 30)}, {Json{{"x", {30}}}}}};
  TrialSelector selector(rules, std::deque<TrialOrder>(100, blank_order("", 8)), {}, false);
  std::set<std::pair<int, int>> tried;
  while (const auto run = selector.next()) {
    const int x = run->order.params["x"];
    EXPECT_TRUE(tried.emplace(run->order.resources.cpus, x).second);
    EXPECT_NE(x, 30);
    EXPECT_EQ(run->order.confined, run->order.resources.cpus < 8);
    TrialResult result = done_at(std::min(run->order.resources.cpus, 3) * x);
    selector.learn(*run, result);
  }
  EXPECT_TRUE(tried.contains({3, 29}));
  EXPECT_EQ(tried.size() + selector.unused().size(), 100);
}

TEST(TrialSelector, ASearchOfATrillionPointsNeverExpandsThemAndGoesOnFromWhatIsKnown) {
  const StageRules rules{
      .space = {{numbers("a", 1000), numbers("b", 1000), numbers("c", 1000), numbers("d", 1000)}}};
  const auto best_after = [&](std::vector<KnownTrial>& known, std::size_t more) {
    TrialSelector selector(rules, std::deque<TrialOrder>(more, blank_order()), known, false);
    while (const auto run = selector.next()) {
      KnownTrial& trial = known.emplace_back(
          KnownTrial{run->order, done_at(1000 - std::abs(run->order.params["a"].get<int>() - 700))});
      selector.learn(*run, trial.result);
    }
    const auto rate_of = [](const KnownTrial& trial) { return value_of(trial.result.rate); };
    return rate_of(std::ranges::max(known, {}, rate_of));
  };
  std::vector<KnownTrial> known;
  best_after(known, 15);
  EXPECT_GT(best_after(known, 15), 970);
}

TEST(TrialSelector, ASearchGivesUpOnAProgramThatOnlyFails) {
  const StageRules rules{.space = {{numbers("x", 500)}}};
  const std::deque<TrialOrder> blanks(100, blank_order("x"));
  EXPECT_EQ(runs_of({rules, blanks, {}, false},
                    [](const auto&) { return TrialResult{.state = TrialState::kFailed}; })
                .size(),
            10);
}

TEST(LargestBatch, IsFoundToWithinThreePercentFromAnyGuess) {
  for (const std::int64_t limit : {0, 1, 5, 63, 300, 4096, 99'999}) {
    for (const std::int64_t guess : {1, 32, 1000}) {
      LargestBatch search(guess);
      while (const auto size = search.next_to_try()) search.learn(*size, *size <= limit);
      EXPECT_LE(search.largest(), limit);
      EXPECT_GE(search.largest(), limit - limit / 32) << limit << " from " << guess;
    }
  }
}

}  // namespace
}  // namespace trawl::runner
