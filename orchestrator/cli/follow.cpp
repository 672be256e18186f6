#include "orchestrator/cli/follow.h"

#include <atomic>
#include <csignal>

#include "common/clock.h"
#include "orchestrator/analysis/results.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/output/progress.h"
#include "orchestrator/output/summaries.h"
#include "orchestrator/store/catch_up.h"

namespace trawl::cli {
namespace {

std::atomic<bool> interrupted = false;

// The first signal hands the sweep over in good order; a second ends the process at once.
void catch_interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (int signal : {SIGINT, SIGHUP, SIGTERM}) {
    // Under nohup it must stay ignored.
    if (std::signal(signal, SIG_IGN) != SIG_IGN) ::sigaction(signal, &action, nullptr);
  }
}

void control_if_free(const store::SweepFolder& folder, std::unique_ptr<control::Controller>& controller,
                     output::Progress& progress) {
  try {
    if (!controller) controller = control::Controller::take_over(folder);
    if (const auto fault = controller ? controller->pass() : std::nullopt)
      progress.tell(fmt::format("trawl: {}; trying again", *fault));
  } catch (const control::LeaseLost&) {
    controller.reset();
  }
}

}  // namespace

bool follow(StoredSweep& sweep, const Following& following) {
  catch_interruptions();
  const double began = steady_time();
  const double pause = control::pause_between_passes(sweep.folder);
  const bool has_remote_clusters =
      std::ranges::any_of(sweep.spec.clusters, [](const auto& cluster) { return cluster.site.is_remote(); });
  output::Progress progress;
  std::unique_ptr<control::Controller> controller;
  bool finished = false;
  for (bool first = true;; first = false) {
    // An outage is not in the journals.
    if (store::catch_up(sweep.database, sweep.folder) || first || has_remote_clusters) {
      const Json status = sweep.status();
      if (following.show_progress) progress.update(sweep.database, status);
      finished = status["state"] != store::sweep_state::kRunning;
    }
    if (finished || interrupted || (following.patience && steady_time() - began > *following.patience)) break;
    if (following.show_progress) progress.redraw(wall_time() - sweep.spec.submitted);
    control_if_free(sweep.folder, controller, progress);
    sleep_for(pause);
  }
  if (controller) controller->hand_back();
  if (!finished) {
    control::leave_running(sweep.folder);
    return false;
  }
  // This takes a waiting follow-up job out of the queue.
  if (!control::wants_detached_controller(sweep.spec)) control::leave_running(sweep.folder);
  // A script may open trawl.db the moment that this returns.
  store::Store(sweep.folder.store()).open_database({sweep.spec.id});
  return true;
}

int follow_to_result(const store::SweepFolder& folder, bool as_json) {
  StoredSweep sweep = watch_sweep(folder);
  if (!follow(sweep, {})) {
    fmt::print(stderr,
               "\nThe sweep carries on by itself. 'trawl status {0}' shows it; 'trawl cancel {0}' ends it.\n",
               folder.id());
    return kInterrupted;
  }
  fmt::print(stderr, "\n");
  print_result(as_json, analysis::best_results(sweep.database, sweep.spec),
               [](const auto& results) { return output::describe_best(results); });
  std::fflush(stdout);
  return report_failed_clusters(sweep.status()) ? kSuccess : kFailure;
}

}  // namespace trawl::cli
