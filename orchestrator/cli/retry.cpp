#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/store/requests.h"

namespace trawl::cli {
namespace {

int run_retry(const Arguments& arguments) {
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (store::read_requests(sweep.folder).cancel)
    throw BadInput("trawl: that sweep was cancelled, and stays so; submit it again");
  std::size_t failures = 0;
  for (const auto& cluster : sweep.spec.clusters)
    failures += store::load_failures(sweep.database, {sweep.spec.id, cluster.site.name}).size();
  if (failures == 0) {
    fmt::print("No trial of sweep {} has failed.\n", sweep.spec.id);
    return kSuccess;
  }
  store::request_retry(sweep.folder, store::kEveryFailure);
  control::advance(sweep.folder, control::Reach::kAllClusters);
  control::leave_running(sweep.folder);
  fmt::print("Running {} again. Follow with: trawl resume {}\n",
             counted(static_cast<double>(failures), "failed trial"), sweep.spec.id);
  return kSuccess;
}

}  // namespace

CommandSpec retry_command() {
  return {"retry",
          "[SWEEP]",
          "run a sweep's failed trials again",
          "Runs the trials that failed, timed out or ran out of memory again, and no others, then returns. A "
          "stage\n"
          "that had no winner is decided again, and the sweep goes on from there. Other stages keep their "
          "winner\n"
          "for what follows, though 'trawl best' counts the new results.",
          {},
          run_retry};
}

}  // namespace trawl::cli
