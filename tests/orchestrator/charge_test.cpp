#include "orchestrator/plan/charge.h"

#include <gmock/gmock.h>

#include "orchestrator/scheduler/slurm/slurm_site.h"
#include "orchestrator/spec/site/site_reader.h"
#include "orchestrator/spec/site/this_machine.h"

namespace trawl {
namespace {

spec::Site profile_named(const std::string& name) {
  spec::Diagnostics diagnostics;
  spec::Site site = spec::read_site(spec::scalar_node(name, {"test"}), diagnostics);
  diagnostics.throw_errors();
  return site;
}

double charged(const spec::Site& site, const std::string& gpu, int gpus, int cpus, std::int64_t mem) {
  return plan::hourly_charge(site, {.gpu = gpu, .resources = {cpus, mem}, .gpu_count = gpus}).value().total;
}

TEST(Charge, TheLargestOfGpusCoresAndMemoryCounts) {
  const spec::Site site{.prices = {.gpu = 1, .cpu = 1 / 3.0, .mem_gb = 1 / 4.0, .takes_largest = true}};
  EXPECT_NEAR(charged(site, "a", 2, 3, 4LL << 30), 2, 0.01);
  EXPECT_NEAR(charged(site, "a", 1, 5, 5LL << 30), 1.67, 0.01);
  EXPECT_NEAR(charged(site, "a", 1, 2, 6LL << 30), 1.5, 0.01);
}

TEST(Charge, TheBundleOfEachAllianceCardCostsThatCardsRgus) {
  for (const char* name : {"fir", "narval", "nibi", "rorqual", "trillium"}) {
    const spec::Site site = profile_named(name);
    for (const spec::GpuType& type : site.gpus) {
      if (type.restricted) continue;
      const double rgus = site.prices.gpus.at(type.name);
      EXPECT_NEAR(charged(site, type.name, 1, type.cpus.value(), type.mem.value()), rgus, rgus / 100)
          << name << type.name;
    }
    EXPECT_FALSE(plan::hourly_charge(site, {.gpu = "cpu", .gpu_count = 0}));
  }
}

TEST(Charge, ByDefaultASliceIsItsPartOfAGpuHourAndAlcfChargesNodes) {
  EXPECT_NEAR(charged({}, "a100_2g.10gb", 1, 4, 1), 2 / 7.0, 1e-9);
  EXPECT_EQ(charged(profile_named("polaris"), "a100", 4, 32, 1), 1);
}

TEST(Charge, SlurmsBillingWeightsBecomePrices) {
  const std::string partitions =
      "PartitionName=cpu TRESBillingWeights=CPU=9\n"
      "PartitionName=gpu TRESBillingWeights=CPU=1.0,Mem=0.25G,GRES/gpu=2,GRES/gpu:A100=6 State=UP\n";
  EXPECT_EQ(scheduler::describe_slurm_prices(partitions, ""),
            "cost:\n  unit: billing-hours\n  combine: sum\n  cpu: 1\n  gpu: 2\n  mem_gb: 0.25\n  gpus:\n    "
            "a100: 8\n");
  EXPECT_THAT(scheduler::describe_slurm_prices(partitions, "PriorityFlags = MAX_TRES"),
              testing::HasSubstr("a100: 6"));
  EXPECT_EQ(scheduler::describe_slurm_prices("PartitionName=main State=UP\n", ""), "");
}

TEST(Slices, AWholeCardBesideSlicesGetsACardsShareOfTheNode) {
  EXPECT_THAT(scheduler::describe_slurm_site("gpu*|up|2-00:00:00|64|385411|gpu:ampere:6,gpu:1g.10gb:28\n"),
              testing::ContainsRegex("ampere[^\n]*cpus: 6"));
}

TEST(Slices, OnThisMachineTheyTakeThePlaceOfTheirCard) {
  const std::string listing = "0, GPU-1, 40960, NVIDIA A100\n1, GPU-2, 40960, NVIDIA A100\n";
  const std::string devices =
      "GPU 0: NVIDIA A100 (UUID: GPU-1)\n"
      "  MIG 3g.20gb     Device  0: (UUID: MIG-a)\n"
      "  MIG 1g.5gb      Device  1: (UUID: MIG-b)\n"
      "  MIG 1g.5gb      Device  2: (UUID: MIG-c)\n"
      "GPU 1: NVIDIA A100 (UUID: GPU-2)\n";
  EXPECT_THAT(spec::Site{.gpus = spec::parse_gpu_listing(listing, {}, devices)}.gpu_names(),
              testing::ElementsAre("a100", "a100_3g.20gb", "a100_1g.5gb"));
  const auto given = spec::parse_gpu_listing(listing, "MIG-c", devices);
  ASSERT_EQ(given.size(), 1);
  EXPECT_EQ(std::pair(given[0].device, given[0].memory.value()),
            std::pair(std::string("MIG-c"), std::int64_t{5} << 30));
}

}  // namespace
}  // namespace trawl
