#include <fmt/format.h>
#include <unistd.h>

#include "common/clock.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/output/status_text.h"
#include "orchestrator/store/catch_up.h"
#include "orchestrator/store/records.h"

namespace trawl::cli {
namespace {

constexpr double kWatchInterval = 1;

void watch(StoredSweep sweep, bool as_json) {
  const bool redraws = !as_json && ::isatty(STDOUT_FILENO) != 0;
  for (Json shown;; sleep_for(kWatchInterval)) {
    store::catch_up(sweep.database, sweep.folder);
    const Json status = sweep.status();
    if (redraws || status != shown) {
      fmt::print("{}{}\n", redraws ? "\x1b[H\x1b[2J" : "",
                 as_json ? dump(status) : output::describe_status(status, wall_time()));
      std::fflush(stdout);
    }
    if (status["state"] != store::sweep_state::kRunning) return;
    shown = status;
  }
}

int run_status(const Arguments& arguments) {
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (arguments.has("watch")) {
    watch(watch_sweep(sweep.folder), arguments.has("json"));
  } else if (arguments.has("json")) {
    print_json(sweep.status());
  } else {
    fmt::print("{}", output::describe_status(sweep.status(), wall_time()));
  }
  return kSuccess;
}

}  // namespace

CommandSpec status_command() {
  return {"status",
          "[SWEEP]",
          "show stages, jobs, why each waits, and failures",
          "Shows a sweep's stages, its jobs and why they wait, and failed trials with their cause.\n"
          "It reads the store only, and never asks the scheduler.",
          {{"watch", nullptr, "keep it up to date until the sweep ends"}, kJsonOption},
          run_status};
}

}  // namespace trawl::cli
