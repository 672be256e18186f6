// Times steps by when their work finishes, not by when the host has issued it.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace trawl::worker {

// Where work runs. A mark is the moment at which all the work issued before it is done; marks are kept in
// numbered slots, which are reused.
class Timeline {
 public:
  virtual ~Timeline() = default;

  // How many steps the host may issue beyond the one that it waits for.
  virtual int steps_ahead() const = 0;
  virtual void mark(std::size_t slot) = 0;
  // Blocks until the mark is reached, and returns the host's clock.
  virtual std::chrono::steady_clock::time_point wait_for(std::size_t slot) = 0;
  // Between two marks that have been reached; nothing if the device cannot tell.
  virtual std::optional<double> seconds_between(std::size_t from, std::size_t to) = 0;
};

// For work that is done when its call returns.
std::unique_ptr<Timeline> make_host_timeline();

struct PhaseTime {
  std::string_view name;
  double seconds = 0;
};

struct StepTime {
  double seconds = 0;
  std::vector<PhaseTime> phases;
};

// A step lasts from the previous step's completion to its own, so steps add up to the wall time. A GPU is
// waited for one step late: it always has the next step queued, and real training's overlap is kept.
class StepTimer {
 public:
  // The first step starts now. Every step goes through `phases`, in order.
  StepTimer(Timeline& timeline, const std::vector<std::string_view>& phases);

  void end_phase();
  // Returns the step that has completed, if one has, valid until the next call.
  const StepTime* end_step();

 private:
  Timeline& timeline_;
  std::vector<std::string_view> phases_;
  std::size_t slots_;
  std::size_t marks_made_ = 0;
  std::size_t last_reached_ = 0;
  std::chrono::steady_clock::time_point last_completion_;
  StepTime completed_;
};

}  // namespace trawl::worker
