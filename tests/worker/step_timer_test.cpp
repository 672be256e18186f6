#include "worker/train/step_timer.h"

#include <map>

#include "tests/worker/support.h"

namespace trawl::worker {
namespace {

using std::chrono::milliseconds;

// A device that runs queued work in order, on a simulated clock.
class SimulatedGpu : public Timeline {
 public:
  void work_on_host(int ms) { host_ += milliseconds(ms); }
  void queue(int ms) { device_ = std::max(device_, host_) + milliseconds(ms); }

  int steps_ahead() const override { return 1; }
  void mark(std::size_t slot) override { marks_[slot] = std::max(device_, host_); }
  std::chrono::steady_clock::time_point wait_for(std::size_t slot) override {
    return host_ = std::max(host_, marks_.at(slot));
  }
  std::optional<double> seconds_between(std::size_t from, std::size_t to) override {
    EXPECT_LE(marks_.at(to), host_) << "a mark was read before it was reached";
    return std::chrono::duration<double>(marks_.at(to) - marks_.at(from)).count();
  }

 private:
  std::chrono::steady_clock::time_point host_;
  std::chrono::steady_clock::time_point device_;
  std::map<std::size_t, std::chrono::steady_clock::time_point> marks_;
};

// Each step waits for data, takes 2 ms to launch and 16 ms to execute. The first step is left out.
void expect_steady_steps(int data_ms, double step_seconds, double stall_seconds) {
  SimulatedGpu gpu;
  StepTimer timer(gpu, {"data_wait", "compute"});
  for (int issued = 1; issued <= 10; ++issued) {
    gpu.work_on_host(data_ms);
    timer.end_phase();
    gpu.queue(16);
    gpu.work_on_host(2);
    timer.end_phase();
    const StepTime* step = timer.end_step();
    ASSERT_EQ(step != nullptr, issued > 1);
    if (issued <= 2) continue;
    EXPECT_DOUBLE_EQ(step->seconds, step_seconds);
    EXPECT_THAT(step->phases,
                testing::ElementsAre(testing::FieldsAre("data_wait", testing::DoubleEq(stall_seconds)),
                                     testing::FieldsAre("compute", testing::DoubleEq(0.016))));
  }
}

TEST(StepTimer, AGpuStepLastsItsExecutionNotItsLaunch) { expect_steady_steps(0, 0.016, 0); }

TEST(StepTimer, LoadingThatOverlapsTheGpuCostsNothing) { expect_steady_steps(10, 0.016, 0); }

TEST(StepTimer, OnlyTheTimeThatTheGpuStarvesIsDataWait) { expect_steady_steps(30, 0.032, 0.016); }

}  // namespace
}  // namespace trawl::worker
