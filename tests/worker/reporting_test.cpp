#include <nlohmann/json.hpp>

#include "tests/worker/support.h"
#include "worker/train/latencies.h"
#include "worker/train/operator_table.h"
#include "worker/train/peak_flops.h"

namespace trawl::worker {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Optional;

TEST(Latencies, PercentilesLeaveOutTheWarmUp) {
  Latencies latencies;
  for (int step = 0; step < 25; ++step) latencies.add(1000);
  for (int step = 100; step > 0; --step) latencies.add(step);
  EXPECT_THAT(latencies.percentiles({50, 95, 99}), ElementsAre(50, 95, 99));
}

TEST(Latencies, TheFirstStepCountsOnlyWhileItIsAlone) {
  Latencies latencies;
  EXPECT_THAT(latencies.percentiles({99}), ElementsAre());
  latencies.add(30);
  EXPECT_THAT(latencies.percentiles({99}), ElementsAre(30));
  latencies.add(1);
  EXPECT_THAT(latencies.percentiles({99}), ElementsAre(1));
}

TEST(PeakFlops, FollowTheCardAndThePrecision) {
  EXPECT_EQ(peak_flops("NVIDIA A100-SXM4-80GB", "bf16"), 312e12);
  EXPECT_EQ(peak_flops("NVIDIA H100 80GB HBM3", "tf32"), 494.5e12);
}

TEST(PeakFlops, AreUnknownForSlicesAndLookalikes) {
  for (const char* name : {"NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA H100 PCIe", "NVIDIA H200 NVL",
                           "NVIDIA RTX A1000", "NVIDIA L40"}) {
    EXPECT_EQ(peak_flops(name, "fp16"), std::nullopt) << name;
  }
}

// From seconds to the trace's microseconds.
nlohmann::json trace_event(const char* category, const char* name, int thread, int start, int length,
                           int id) {
  return {{"cat", category},   {"name", name},        {"tid", thread},
          {"ts", start * 1e6}, {"dur", length * 1e6}, {"args", {{"External id", id}}}};
}

TEST(OperatorTable, SelfTimeLeavesOutCallsOnTheSameThreadOnly) {
  const nlohmann::json events = {
      trace_event("cpu_op", "addmm", 1, 1, 7, 2), trace_event("cpu_op", "linear", 1, 0, 10, 1),
      trace_event("cpu_op", "addmm", 2, 2, 4, 3), trace_event("user_annotation", "forward", 1, 0, 20, 4),
      trace_event("cpu_op", "relu", 1, 10, 1, 5)};
  EXPECT_THAT(top_operators(events, 2),
              ElementsAre(FieldsAre("addmm", 2, DoubleEq(11), DoubleEq(11), std::nullopt),
                          FieldsAre("linear", 1, DoubleEq(3), DoubleEq(10), std::nullopt)));
}

TEST(OperatorTable, AKernelCountsForItsOperatorOrElseByItself) {
  const nlohmann::json events = {
      trace_event("cpu_op", "view", 1, 0, 9, 1), trace_event("cpu_op", "addmm", 1, 9, 1, 2),
      trace_event("kernel", "gemm", 7, 10, 5, 2), trace_event("kernel", "replayed", 7, 15, 2, 0)};
  EXPECT_THAT(top_operators(events, 30),
              ElementsAre(FieldsAre("addmm", 1, DoubleEq(1), DoubleEq(1), Optional(DoubleEq(5))),
                          FieldsAre("replayed", 1, 0, 0, Optional(DoubleEq(2))),
                          FieldsAre("view", 1, DoubleEq(9), DoubleEq(9), Optional(0))));
}

}  // namespace
}  // namespace trawl::worker
