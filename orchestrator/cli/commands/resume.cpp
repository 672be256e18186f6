#include "orchestrator/cli/follow.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/store/requests.h"

namespace trawl::cli {
namespace {

int run_resume(const Arguments& arguments) {
  control::defer_interruptions();
  const store::SweepFolder folder = [&] {
    const StoredSweep sweep = open_own_sweep(arguments, arguments.first());
    const auto clusters = sweep.status().clusters;
    if (!store::read_requests(sweep.folder).cancel && std::ranges::any_of(clusters, [](const auto& cluster) {
          return cluster.state == store::SweepState::kPaused;
        })) {
      store::request_retry(sweep.folder, store::kPausedStages);
    }
    return sweep.folder;
  }();
  warn_if_it_ends_with_this_job(folder);
  if (!arguments.has("detach")) return follow_to_result(folder, arguments.has("json"));
  control::leave_running(folder);
  return control::was_interrupted() ? report_interruption(folder) : kSuccess;
}

}  // namespace

CommandSpec resume_command() {
  return {
      "resume",
      "[SWEEP]",
      "carry on after an interruption",
      "Carries a sweep on in the foreground, and prints its result. Finished trials are not run again, and\n"
      "jobs that are still queued are kept. If its controller is alive, this only follows it. A sweep\n"
      "that has paused tries its failed jobs again.",
      {{"detach", nullptr, "carry on in the background, and return at once"}, kJsonOption},
      run_resume};
}

}  // namespace trawl::cli
