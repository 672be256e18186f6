#include <fmt/format.h>

#include "common/os/clock.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/output/live_view.h"
#include "orchestrator/output/status_text.h"
#include "orchestrator/store/catch_up.h"

namespace trawl::cli {
namespace {

constexpr double kWatchInterval = 1;

void watch(StoredSweep sweep, bool as_json) {
  const bool redraws = !as_json && output::LiveView::is_possible();
  output::LiveView view;
  for (Json shown;; sleep_for(kWatchInterval)) {
    store::catch_up(sweep.database, sweep.folder);
    const auto status = sweep.status();
    const bool is_over = !status.is_running();
    if (redraws) {
      view.draw(output::describe_status(status, wall_time()), is_over);
    } else if (Json(status) != shown) {
      fmt::print("{}\n", as_json ? dump(Json(status)) : output::describe_status(status, wall_time()));
      std::fflush(stdout);
    }
    if (is_over) return;
    shown = status;
  }
}

int run_status(const Arguments& arguments) {
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (arguments.has("watch")) {
    watch(watch_sweep(sweep.folder), arguments.has("json"));
  } else {
    print_result(arguments.has("json"), sweep.status(),
                 [](const auto& status) { return output::describe_status(status, wall_time()); });
  }
  return kSuccess;
}

}  // namespace

CommandSpec status_command() {
  return {
      "status",
      "[SWEEP]",
      "show stages, jobs, why each waits, and failures",
      "Shows a sweep's stages, its jobs, why they wait and when the scheduler expects them to start, and\n"
      "failed trials with their cause. It reads the store only, and never asks the scheduler.",
      {{"watch", nullptr, "keep it up to date until the sweep ends"}, kJsonOption},
      run_status};
}

}  // namespace trawl::cli
