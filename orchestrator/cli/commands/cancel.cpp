#include <fmt/format.h>

#include "common/os/clock.h"
#include "orchestrator/cli/follow.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/output/table.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/requests.h"

namespace trawl::cli {
namespace {

constexpr double kPatience = 90;

int give_up_gpus(const StoredSweep& sweep, Strings gpus) {
  Strings types = {protocol::kNoGpu};
  for (const spec::Cluster& cluster : sweep.spec.clusters)
    std::ranges::copy(cluster.site.gpu_names(), std::back_inserter(types));
  for (std::string& gpu : gpus) {
    gpu = lower_case(gpu);
    if (!is_one_of(gpu, types))
      throw BadInput(fmt::format("trawl: the sweep has no GPU type '{}'; {}", gpu, suggest(gpu, types)));
  }
  store::write_requests(sweep.folder, {.cancelled_gpus = gpus});
  control::leave_running(sweep.folder);
  fmt::print("The sweep goes on without {}. Its results so far are kept.\n", join(gpus));
  return kSuccess;
}

int run_cancel(const Arguments& arguments) {
  StoredSweep sweep = watch_sweep(open_own_sweep(arguments, arguments.first()).folder);
  const std::string name = fmt::format("Sweep {} ({})", output::one_line(sweep.spec.name), sweep.spec.id);
  if (const store::SweepState state = sweep.status().state;
      state != store::SweepState::kRunning && state != store::SweepState::kPaused) {
    fmt::print("{} has already ended: {}.\n", name, state);
    return kSuccess;
  }
  if (arguments.has("gpu")) return give_up_gpus(sweep, arguments.all("gpu"));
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
          {{"gpu", "TYPE", "give up only this GPU type, and let the sweep go on (repeatable)"}},
          run_cancel};
}

}  // namespace trawl::cli
