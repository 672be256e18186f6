#include <fmt/format.h>

#include "common/os/clock.h"
#include "orchestrator/cli/follow.h"
#include "orchestrator/output/table.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/requests.h"

namespace trawl::cli {
namespace {

constexpr double kPatience = 90;

int run_cancel(const Arguments& arguments) {
  StoredSweep sweep = watch_sweep(open_own_sweep(arguments, arguments.first()).folder);
  const std::string name = fmt::format("Sweep {} ({})", output::one_line(sweep.spec.name), sweep.spec.id);
  if (const store::SweepState state = sweep.status().state;
      state != store::SweepState::kRunning && state != store::SweepState::kPaused) {
    fmt::print("{} has already ended: {}.\n", name, state);
    return kSuccess;
  }
  control::defer_interruptions();
  store::write_requests(sweep.folder, {.cancel = wall_time()});
  if (follow(sweep, {.show_progress = false, .patience = kPatience})) {
    fmt::print("{} is {}. Its results so far are kept.\n", name, sweep.status().state);
    return kSuccess;
  }
  fmt::print(
      stderr,
      "{} still has jobs. Its controller keeps trying to end them; 'trawl status' shows why they remain.\n",
      name);
  return kFailure;
}

}  // namespace

CommandSpec cancel_command() {
  return {"cancel",
          "[SWEEP]",
          "end a sweep and its jobs",
          "Ends a sweep's jobs, and no others, and waits until they are gone. Results so far are kept.",
          {},
          run_cancel};
}

}  // namespace trawl::cli
