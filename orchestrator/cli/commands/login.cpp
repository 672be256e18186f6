#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/store/queries.h"

namespace trawl::cli {
namespace {

int run_login(const Arguments& arguments) {
  const StoredSweep sweep = open_own_sweep(arguments, arguments.first());
  int status = kSuccess;
  for (const auto& cluster : sweep.spec.clusters) {
    if (!cluster.site.is_remote() || store::is_finished(sweep.database, sweep.folder, cluster.site.name))
      continue;
    try {
      remote::Mirror(sweep.folder, cluster.site).log_in();
      fmt::print("Connected to {}, and fetched its results so far.\n", cluster.site.name);
    } catch (const Failure& failure) {
      fmt::print(stderr, "trawl: {}\n", failure.what());
      status = kFailure;
    }
  }
  control::leave_running(sweep.folder);
  return status;
}

}  // namespace

CommandSpec login_command() {
  return {"login",
          "[SWEEP]",
          "connect again to a sweep's clusters behind SSH",
          "Opens the shared SSH connection to each of the sweep's unfinished clusters, asking for a second\n"
          "factor if the host wants one, and fetches their results. They carry on whether or not you do\n"
          "this.",
          {},
          run_login};
}

}  // namespace trawl::cli
