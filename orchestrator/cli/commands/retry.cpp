#include "orchestrator/cli/follow.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/store/requests.h"

namespace trawl::cli {
namespace {

int run_retry(const Arguments& arguments) {
  const StoredSweep sweep = open_own_sweep(arguments, arguments.first());
  if (store::read_requests(sweep.folder).cancel)
    throw BadInput("trawl: that sweep was cancelled, and stays so; submit it again");
  const bool with_cancelled = arguments.has("cancelled");
  double failures = 0;
  double left_out = 0;
  for (const auto& cluster : sweep.spec.clusters) {
    for (const auto& trial : store::load_failures(sweep.database, {sweep.spec.id, cluster.site.name})) {
      ++(with_cancelled || trial.state != TrialState::kCancelled ? failures : left_out);
    }
  }
  if (left_out > 0)
    fmt::print("Leaving out {}; --cancelled takes those too.\n", counted(left_out, "cancelled trial"));
  if (failures == 0) {
    fmt::print("No trial of sweep {} has failed.\n", sweep.spec.id);
    return kSuccess;
  }
  control::defer_interruptions();
  store::request_retry(sweep.folder, with_cancelled ? store::kFailedAndCancelled : store::kEveryFailure);
  control::advance(sweep.folder, control::Reach::kAllClusters);
  control::leave_running(sweep.folder);
  warn_if_it_ends_with_this_job(sweep.folder);
  fmt::print(
      "Running {} again. Follow with: trawl resume {}\n"
      "Changes to your program count. One to the sweep or site file needs a new 'trawl submit'.\n",
      counted(failures, "trial"), sweep.spec.id);
  return control::was_interrupted() ? report_interruption(sweep.folder) : kSuccess;
}

}  // namespace

CommandSpec retry_command() {
  return {"retry",
          "[SWEEP]",
          "run a sweep's failed trials again",
          "Runs the trials that failed, timed out or ran out of memory again, and no others, then returns.\n"
          "A stage that had no winner is decided again, and the sweep goes on from there. Other stages\n"
          "keep their winner for what follows, though 'trawl best' counts the new results.",
          {{"cancelled", nullptr, "also run those whose job was cancelled, or passed max_wait"}},
          run_retry};
}

}  // namespace trawl::cli
