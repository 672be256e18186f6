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
