#include "orchestrator/cli/follow.h"

#include "common/os/clock.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/waits_for_advice.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/output/advice_text.h"
#include "orchestrator/output/progress.h"
#include "orchestrator/output/summaries.h"
#include "orchestrator/store/catch_up.h"

namespace trawl::cli {
namespace {

void control_if_free(const store::SweepFolder& folder, std::unique_ptr<control::Controller>& controller,
                     output::Progress& progress) {
  try {
    if (!controller) controller = control::Controller::take_over(folder);
    if (const auto error = controller ? controller->pass() : std::nullopt)
      progress.tell(fmt::format("trawl: {}; trying again", *error));
  } catch (const control::LeaseLost&) {
    controller.reset();
  }
}

void print_summary(const StoredSweep& sweep) {
  Strings notes;
  const analysis::Advice advice =
      analysis::advise(sweep.database, sweep.spec, waits_for_advice(sweep, Asking::kInPassing, notes));
  if (advice.request) fmt::print("\n{}", output::describe_summary(advice));
}

// True if the sweep has finished.
bool stay_with(StoredSweep& sweep, const Following& following,
               std::unique_ptr<control::Controller>& controller) {
  const double began = steady_time();
  const double pause = control::pause_between_passes(sweep.folder);
  const bool has_remote_clusters =
      std::ranges::any_of(sweep.spec.clusters, [](const auto& cluster) { return cluster.site.is_remote(); });
  output::Progress progress(sweep.spec);
  for (bool first = true;; first = false) {
    // An outage is not in the journals.
    if (store::catch_up(sweep.database, sweep.folder) || first || has_remote_clusters) {
      const auto status = sweep.status();
      if (following.show_progress) progress.update(sweep.database, status);
      if (following.awaits_late_gpus ? !status.is_running() : status.has_its_answer()) return true;
    }
    if (control::was_interrupted() || (following.patience && steady_time() - began > *following.patience))
      return false;
    if (following.show_progress) progress.redraw(wall_time());
    control_if_free(sweep.folder, controller, progress);
    sleep_for(pause);
  }
}

}  // namespace

bool follow(StoredSweep& sweep, const Following& following) {
  control::defer_interruptions();
  std::unique_ptr<control::Controller> controller;
  bool finished = false;
  try {
    finished = stay_with(sweep, following, controller);
  } catch (const std::system_error&) {
    // Printing fails once the terminal is gone, which must not keep the sweep from being handed over.
    if (controller) controller->hand_back();
    control::leave_running(sweep.folder);
    throw;
  }
  if (controller) controller->hand_back();
  if (!finished) {
    control::leave_running(sweep.folder);
    return false;
  }
  // This takes a waiting follow-up job out of the queue, or leaves a controller for late GPU types.
  if (!control::wants_detached_controller(sweep.spec) || sweep.status().is_running())
    control::leave_running(sweep.folder);
  control::outlive_enclosing_job(sweep.folder);
  // A script may open trawl.db the moment that this returns.
  store::Store(sweep.folder.store()).open_database({sweep.spec.id});
  return true;
}

int report_interruption(const store::SweepFolder& folder) {
  fmt::print(
      stderr,
      "\nThe sweep carries on. {1}\n'trawl status --watch {0}' follows it; 'trawl cancel {0}' ends it.\n",
      folder.id(), control::describe_how_it_goes_on(folder));
  return kInterrupted;
}

int follow_to_result(const store::SweepFolder& folder, bool as_json) {
  StoredSweep sweep = watch_sweep(folder);
  if (!follow(sweep, {.awaits_late_gpus = false})) return report_interruption(sweep.folder);
  fmt::print(stderr, "\n");
  print_result(as_json, analysis::best_results(sweep.database, sweep.spec),
               [](const auto& results) { return output::describe_best(results); });
  if (!as_json) print_summary(sweep);
  std::fflush(stdout);
  return report_failed_clusters(sweep.status()) ? kSuccess : kFailure;
}

void warn_if_it_ends_with_this_job(const store::SweepFolder& folder) {
  if (const auto warning = control::outlive_enclosing_job(folder)) fmt::print(stderr, "{}\n", *warning);
}

}  // namespace trawl::cli
