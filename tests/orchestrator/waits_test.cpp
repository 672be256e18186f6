#include <random>

#include "orchestrator/plan/forecast.h"
#include "orchestrator/scheduler/pbs/pbs_output.h"
#include "orchestrator/scheduler/slurm/slurm_output.h"
#include "tests/orchestrator/samples.h"
#include "tests/orchestrator/sweep_files.h"

namespace trawl::plan {
namespace {

constexpr double kHours = 3600;

store::Waits five_waits(const std::string& gpu, double seconds, double walltime, int nodes = 1) {
  store::Waits waits(5, {.cluster = "lab",
                         .gpu = gpu,
                         .gpu_count = nodes,
                         .nodes = nodes,
                         .walltime_s = walltime,
                         .seconds = seconds});
  for (std::size_t i = 0; i < waits.size(); ++i) waits[i].eligible = static_cast<double>(i) * kHours;
  return waits;
}

store::Waits operator+(store::Waits one, const store::Waits& other) {
  one.insert(one.end(), other.begin(), other.end());
  return one;
}

Forecast forecast_on(const std::string& gpu, double rate, double samples, const store::Waits& waits,
                     const std::string& site = kLabSite) {
  spec::Sweep sweep = load(kAnyProgram + "stages: [{}]", {}, site).sweep;
  sweep.id = "own";
  store::Winner measured{{.gpu = gpu, .resources = {.gpus_per_node = 1}}};
  measured.rate = {rate};
  return Forecaster(sweep, sweep.clusters[0].site, measured, {}, waits).forecast(samples);
}

TEST(Forecast, ACardThatIsSlowerButQuickerToGetWinsAShortJobAndLosesALongOne) {
  const store::Waits waits = five_waits("slow", kHours, kHours) + five_waits("fast", 5 * kHours, kHours);
  const auto lead_of_slow = [&](double samples) {
    return forecast_on("fast", 100, samples, waits).total_s() -
           forecast_on("slow", 80, samples, waits).total_s();
  };
  const double flip = 4 * kHours / (1.0 / 80 - 1.0 / 100);
  EXPECT_GT(lead_of_slow(flip / 2), 0);
  EXPECT_NEAR(lead_of_slow(flip), 0, 1e-6);
  EXPECT_LT(lead_of_slow(flip * 2), 0);
}

TEST(Forecast, EachAllocationWaitsAndStagesAgain) {
  store::Waits waits = five_waits("fast", 2 * kHours, 12 * kHours);
  waits[0].sweep = "own";
  waits[0].staging_s = kHours;
  // 23 hours of training do not fit in two allocations that each lose one to staging.
  const Forecast forecast = forecast_on("fast", 1, 23 * kHours, waits,
                                        "{name: lab, scheduler: slurm, max_time: 12h, gpus: {fast: }}");
  EXPECT_EQ(forecast.allocations, 3);
  EXPECT_EQ(forecast.total_s(), (3 * (2 + 1) + 23) * kHours);
  EXPECT_EQ(forecast.gpu_hours(), 26);
}

TEST(ExpectedWait, ComesFromTheJobsMostLikeIt) {
  const store::Wait job = five_waits("fast", 0, 20 * kHours)[0];
  const store::Waits backfilled = five_waits("fast", 10, 600) + five_waits("fast", 99, 20 * kHours, 2);
  EXPECT_EQ(expect_wait(backfilled, job).median.seconds, 10);
  EXPECT_FALSE(expect_wait(backfilled, job).same_walltime);

  const store::Waits one_long = {five_waits("fast", 9000, 24 * kHours)[0]};
  EXPECT_EQ(expect_wait(backfilled + one_long, job).median.seconds, 9000);

  store::Wait estimate = job;
  estimate.source = store::wait_source::kEstimate;
  estimate.seconds = 500;
  EXPECT_EQ(expect_wait(backfilled + store::Waits{estimate}, job).median.seconds, 500);
  EXPECT_EQ(expect_wait(backfilled + store::Waits{estimate} + five_waits("fast", 70, 24 * kHours), job)
                .median.seconds,
            70);
  EXPECT_EQ(expect_wait(five_waits("slow", 70, 24 * kHours), job).count, 0U);
}

store::Wait estimate_of(const std::string& gpu, double seconds) {
  store::Wait estimate = five_waits(gpu, seconds, kHours)[0];
  estimate.source = store::wait_source::kEstimate;
  return estimate;
}

TEST(ExpectedWait, AnEstimateFarAboveTheHistoryWinsUnlessEveryTypeIsChargedIt) {
  const store::Waits past = five_waits("fast", 70, kHours);
  const auto median = [&](const store::Waits& estimates) {
    return expect_wait(past + estimates, past[0]).median.seconds;
  };
  EXPECT_EQ(median({estimate_of("fast", kHours / 2)}), 70);
  EXPECT_EQ(median({estimate_of("fast", 48 * kHours), estimate_of("slow", 0)}), 48 * kHours);
  EXPECT_EQ(median({estimate_of("fast", 12 * kHours), estimate_of("slow", 12 * kHours)}), 70);
}

TEST(ExpectedWait, CountsABurstOnceAndLeavesOutTheUsersOwnLimits) {
  store::Waits burst = five_waits("fast", 9000, kHours), limited = burst;
  for (store::Wait& wait : burst) wait.eligible = 1000;
  for (store::Wait& wait : limited) wait.own_limit = true;
  const ExpectedWait expected = expect_wait(burst + limited + five_waits("fast", 70, kHours), burst[0]);
  EXPECT_EQ(std::tuple(expected.count, expected.median.seconds), std::tuple(6U, 70));
  EXPECT_FALSE(expected.bound);
}

TEST(ExpectedWait, ABoundBorrowsFromNeighboursButNeverHidesTheClassItself) {
  const store::Waits quick = five_waits("fast", 100, kHours), slow = five_waits("fast", 9000, 3 * kHours);
  for (const store::Wait& job : {quick[0], slow[0]})
    EXPECT_EQ(expect_wait(quick + slow, job).bound.value_or(WaitQuantile{}).seconds, 1.5 * 9000);
  store::Waits stuck = slow;
  for (store::Wait& wait : stuck) wait.started = false;
  EXPECT_TRUE(expect_wait(quick + stuck, slow[0]).bound.value_or(WaitQuantile{}).at_least);
}

struct MadeUpQueue {
  const char* name;
  // Of the logarithm of a wait, and of its level, which jumps about every ten days.
  double spread;
  double shift;
  double instant_share;
};

// The share of each day's jobs that stay within the bound from the days before.
double coverage_on(const MadeUpQueue& queue) {
  constexpr int kDays = 150, kJobsADay = 20;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  store::Waits all;
  double level = 0, covered = 0, scored = 0;
  for (int day = 0; day < kDays; ++day) {
    const double now = day * 24 * kHours;
    store::Waits seen;
    for (store::Wait wait : all) {
      if (wait.eligible < now - kUsualHistory) continue;
      wait.started = wait.eligible + wait.seconds <= now;
      wait.seconds = std::min(wait.seconds, now - wait.eligible);
      seen.push_back(wait);
    }
    if (uniform(random) < 0.1) level = queue.shift * normal(random);
    std::map<int, std::optional<WaitQuantile>> bounds;
    for (int i = 0; i < kJobsADay; ++i) {
      // Longer jobs are rarer, and wait longer.
      const int length = static_cast<int>(4 * std::pow(uniform(random), 3));
      store::Wait job = five_waits("fast", 0, walltime_class_limits()[length])[0];
      job.eligible = now + i * kHours;
      if (uniform(random) >= queue.instant_share)
        job.seconds = std::exp(7 + 0.5 * length + level + queue.spread * normal(random));
      all.push_back(job);
      if (!bounds.contains(length)) bounds[length] = expect_wait(seen, job).bound;
      if (const auto bound = bounds[length]) {
        ++scored;
        covered += job.seconds <= bound->seconds ? 1 : 0;
      }
    }
  }
  return covered / scored;
}

TEST(ExpectedWait, NineInTenOfTheNextJobsStayWithinTheBound) {
  for (const MadeUpQueue& queue :
       {MadeUpQueue{"heavy tails", 2.2, 0, 0}, MadeUpQueue{"mostly instant", 1.5, 0, 0.8},
        MadeUpQueue{"shifts", 1.2, 1.2, 0}}) {
    const double coverage = coverage_on(queue);
    EXPECT_GT(coverage, 0.87) << queue.name;
    EXPECT_LT(coverage, 0.96) << queue.name;
  }
}

TEST(PastJobs, AUsersOwnLimitIsToldFromABusyQueue) {
  const spec::Site site{.name = "lab", .scheduler = "slurm"};
  for (const auto& [reason, is_own] :
       {std::pair("QOSMaxJobsPerUserLimit", true), std::pair("AssocGrpGRES", true),
        std::pair("QOSGrpGRES", false), std::pair("None", false)}) {
    const std::string row =
        std::string("7|COMPLETED|100|100|160|200|node1|main|60|cpu=1|a|b|") + reason + "\n";
    EXPECT_EQ(scheduler::read_slurm_history(row, site, {0, 1000}).at(0).own_limit, is_own) << reason;
  }
  EXPECT_TRUE(scheduler::is_own_pbs_limit("Not Running: User has reached queue debug running job limit."));
  EXPECT_FALSE(scheduler::is_own_pbs_limit("Not Running: Insufficient amount of resource: ngpus"));
}

TEST(PastJobs, TheGpuTypeIsTheOneThatWasAskedFor) {
  const spec::Site site =
      load(kAnyProgram, {},
           "{name: lab, scheduler: slurm, gpus: {a100: , big: {gres: a100, constraint: 80gb}, v100: }}")
          .sweep.clusters[0]
          .site;
  const auto row = [](const std::string& request) {
    return "7|COMPLETED|100|100|160|200|node1|main|60|" + request + "\n";
  };
  Strings types;
  for (const store::Wait& wait :
       scheduler::read_slurm_history(row("gres/gpu:a100=1,gres/gpu=1|") + row("gres/gpu:a100=1|nvlink&80gb") +
                                         row("gres/gpu:a100=1|40gb|80gb") + row("gres/gpu=2|") +
                                         row("gres/gpu:k80=1|") + row("cpu=1|") + "a notice\n",
                                     site, {0, 1000}))
    types.push_back(wait.gpu);
  EXPECT_EQ(types, (Strings{"a100", "big", "a100", "any", "any", "cpu"}));
  EXPECT_TRUE(scheduler::read_slurm_history(row("cpu=1|"), site, {101, 1000}).empty());
}

TEST(PastJobs, AreReadFromPbs) {
  const spec::Site site{.name = "lab", .gpus = {{.name = "a100"}}};
  const std::string listing = read_samples("openpbs-23.06/finished.txt").at(0).result.output;
  const store::Waits waits = scheduler::read_pbs_history(listing, site, {0, 2e9});
  ASSERT_EQ(waits.size(), 1U);
  EXPECT_EQ(std::tuple(waits[0].gpu, waits[0].gpu_count, waits[0].partition), std::tuple("a100", 4, "debug"));
  EXPECT_EQ(std::tuple(waits[0].seconds, waits[0].walltime_s, waits[0].run_s), std::tuple(21, 300, 2));
}

}  // namespace
}  // namespace trawl::plan
