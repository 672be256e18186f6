#include "orchestrator/cli/follow.h"
#include "orchestrator/control/controller.h"

namespace trawl::cli {
namespace {

int run_resume(const Arguments& arguments) {
  const store::SweepFolder folder = open_sweep(arguments, arguments.first()).folder;
  if (!arguments.has("detach")) return follow_to_result(folder, arguments.has("json"));
  control::start_detached_controller(folder);
  return kSuccess;
}

}  // namespace

CommandSpec resume_command() {
  return {
      "resume",
      "[SWEEP]",
      "carry on after an interruption",
      "Carries a sweep on in the foreground, and prints its result. Finished trials are not run again, and\n"
      "jobs that are still queued are kept. If its controller is alive, this only follows it.",
      {{"detach", nullptr, "carry on in the background, and return at once"}, kJsonOption},
      run_resume};
}

}  // namespace trawl::cli
