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
    orders.push_back({{.params = one}, std::string(1, static_cast<char>('a' + orders.size()))});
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

// Each trial's rates run by run, of which the last is repeated.
std::string runs_with_rates(const std::vector<std::vector<double>>& rates, bool node_is_fresh = false,
                            const StageRules& rules = usual_rules()) {
  return runs_of({rules, "", orders_with(std::vector<Json>(rates.size(), Json::object())), {}, node_is_fresh},
                 [&](const Run& run) {
                   const auto& own = rates.at(run.order.id[0] - 'a');
                   return done_at(own.at(std::min<std::size_t>(run.number, own.size()) - 1));
                 });
}

TEST(TrialSelector, WhenRunsAreAlikeThoseNearTheBestAreRunTwiceAndInTurn) {
  EXPECT_EQ(runs_with_rates({{50}, {100}, {70}}), "abccb");
  EXPECT_EQ(runs_with_rates({{100}, {100}, {100}}), "abccba");
  EXPECT_EQ(runs_with_rates(std::vector(9, std::vector{100.0})), "abcdefghia");
}

TEST(TrialSelector, WhenRunsDifferOnlyCloseRivalsGetMoreAndNotWithoutEnd) {
  const std::string runs = runs_with_rates({{95, 105, 100}, {104, 96, 100}, {72, 68}});
  EXPECT_EQ(std::ranges::count(runs, 'c'), 2);
  EXPECT_GE(std::ranges::count(runs, 'a'), 5);
  EXPECT_EQ(std::ranges::count(runs, 'a'), std::ranges::count(runs, 'b'));
  EXPECT_LE(runs.size(), 18);
}

TEST(TrialSelector, ASlowedRunIsMadeUpFor) { EXPECT_EQ(runs_with_rates({{70, 100}, {90}}), "abbaa"); }

TEST(TrialSelector, WhatRanFirstOnANodeGetsASecondChance) {
  EXPECT_EQ(runs_with_rates({{10}, {20}, {100}}, true), "abcca");
}

TEST(TrialSelector, AConfirmationGivesEachTheSameRunsInTurn) {
  StageRules rules = usual_rules();
  rules.confirms = true;
  rules.starts[""].least_runs = 4;
  EXPECT_EQ(runs_with_rates({{10}, {100}}, false, rules), "abbaabba");
}

TEST(TrialSelector, ARunThatReadStorageDoesNotCountOnceOthersReadTheCache) {
  const StageRules rules = usual_rules();
  EXPECT_EQ(runs_of({rules, "", orders_with(std::vector<Json>(3, Json::object())), {}, false},
                    [](const auto& run) {
                      if (run.order.id == "b")
                        return run.number == 1 ? done_at(900, CacheState::kCold) : done_at(8000);
                      return done_at(run.order.id == "c" ? 9000 : 10);
                    }),
            "abccbb");
}

// What a ladder tries, with a program that has 2 workers and whose facts are those.
Strings rungs_of(const Space& space, const Json& unsupported,
                 const std::function<double(const TrialOrder&)>& rate) {
  StageRules rules = usual_rules(space);
  rules.ladder = true;
  std::deque<TrialOrder> blanks;
  while (blanks.size() < 20) blanks.push_back(blank_order(std::to_string(blanks.size()), 8));
  TrialSelector selector(rules, "", blanks, {}, false);
  Strings rungs;
  while (const auto run = selector.next()) {
    if (run->number == 1) rungs.push_back(describe_settings(run->order.swept));
    TrialResult result = done_at(rate(run->order));
    result.used = {{"num_workers", run->order.params.value("num_workers", 2)}};
    if (!unsupported.is_null()) result.provenance = {{"unsupported", unsupported}};
    result.provenance["read_params"] = false;
    selector.learn(*run, result);
  }
  return rungs;
}

Axis axis_of(const std::string& name, const Json& values) {
  Axis axis{{name}};
  for (const Json& value : values) axis.rows.push_back(Json::array({value}));
  return axis;
}

TEST(Ladder, KeepsWhatEarnsItsPlaceAndThenLooksForTheFewestCpus) {
  const Space space{{axis_of("num_workers", {1, 2, 4, 8, 16, 32}), axis_of("precision", {"tf32", "bf16"}),
                     axis_of("channels_last", {true}), axis_of("compile", {true}),
                     axis_of("resources.cpus", {1, 2, 4})}};
  const auto rate = [](const TrialOrder& order) {
    const int loaders = std::min({order.params.value("num_workers", 2), order.resources.cpus, 4});
    return 100.0 * loaders * (order.params.value("precision", "") == "bf16" ? 2 : 1) *
           (order.params.contains("compile") ? 1.01 : 1);
  };
  EXPECT_EQ(
      rungs_of(space, {{"precision=tf32", "not on this card"}, {"channels_last", "no convolutions"}}, rate),
      (Strings{"", "num_workers=4", "num_workers=8", "num_workers=16", "num_workers=4 precision=bf16",
               "compile=true num_workers=4 precision=bf16", "num_workers=4 precision=bf16 cpus=4",
               "num_workers=4 precision=bf16 cpus=2"}));
}

TEST(Ladder, TriesNothingThatCannotReachTheProgram) {
  const Space space{{axis_of("num_workers", {1, 4}), axis_of("precision", {"bf16"})}};
  EXPECT_EQ(rungs_of(space, nullptr, [](const auto&) { return 1.0; }), Strings{""});
}

TEST(TrialSelector, NoLargerBatchIsTriedAfterASmallerRanOutOfMemory) {
  const StageRules rules;
  const auto trial = [](int work, int workers, const char* precision) {
    return Json{{"batch_size", work}, {"num_workers", workers}, {"precision", precision}};
  };
  const auto orders = orders_with({trial(128, 2, "fp32"), trial(256, 2, "fp32"), trial(256, 4, "fp32"),
                                   trial(256, 1, "fp32"), trial(256, 2, "bf16"), trial(64, 2, "fp32")});
  const auto runs_after = [&](const std::string& cause) {
    return runs_of({rules, "", orders, {}, false}, [&](const auto& run) {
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
  const StageRules rules{
      {.tolerance = 0.03}, 0, {{numbers("resources.cpus", 8), numbers("x", 30)}, {Json{{"x", {30}}}}}};
  TrialSelector selector(rules, "", std::deque<TrialOrder>(100, blank_order("", 8)), {}, false);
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
      {}, 0, {{numbers("a", 1000), numbers("b", 1000), numbers("c", 1000), numbers("d", 1000)}}};
  const auto best_after = [&](std::vector<KnownTrial>& known, std::size_t more) {
    TrialSelector selector(rules, "", std::deque<TrialOrder>(more, blank_order()), known, false);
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
  const StageRules rules{{}, 0, {{numbers("x", 500)}}};
  const std::deque<TrialOrder> blanks(100, blank_order("x"));
  EXPECT_EQ(runs_of({rules, "", blanks, {}, false},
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
