#include "worker/train/step_timer.h"

#include <algorithm>

namespace trawl::worker {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class HostTimeline : public Timeline {
 public:
  int steps_ahead() const override { return 0; }
  void mark(std::size_t slot) override {
    marks_.resize(std::max(marks_.size(), slot + 1));
    marks_[slot] = Clock::now();
  }
  Clock::time_point wait_for(std::size_t slot) override { return marks_[slot]; }
  std::optional<double> seconds_between(std::size_t from, std::size_t to) override {
    return Seconds(marks_[to] - marks_[from]).count();
  }

 private:
  std::vector<Clock::time_point> marks_;
};

}  // namespace

std::unique_ptr<Timeline> make_host_timeline() { return std::make_unique<HostTimeline>(); }

StepTimer::StepTimer(Timeline& timeline, const std::vector<std::string_view>& phases)
    : timeline_(timeline), phases_(phases), slots_((timeline.steps_ahead() + 1) * phases.size() + 1) {
  timeline_.mark(0);
  last_completion_ = timeline_.wait_for(0);
}

void StepTimer::end_phase() { timeline_.mark(++marks_made_ % slots_); }

const StepTime* StepTimer::end_step() {
  if (marks_made_ - last_reached_ + 1 < slots_) return nullptr;
  const Clock::time_point completion = timeline_.wait_for((last_reached_ + phases_.size()) % slots_);
  completed_.seconds = Seconds(completion - last_completion_).count();
  last_completion_ = completion;
  completed_.phases.clear();
  for (const std::string_view phase : phases_) {
    const std::size_t start = last_reached_++;
    if (const auto seconds = timeline_.seconds_between(start % slots_, last_reached_ % slots_)) {
      completed_.phases.push_back({phase, *seconds});
    }
  }
  return &completed_;
}

}  // namespace trawl::worker
