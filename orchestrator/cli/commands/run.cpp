#include "orchestrator/cli/follow.h"
#include "orchestrator/cli/sweep_file.h"

namespace trawl::cli {

CommandSpec run_command() {
  return {"run",
          "SWEEP.yaml",
          "start a sweep, show its progress, then print the result",
          "Submits a sweep, follows it and prints the best configuration per GPU. Ctrl-C leaves the sweep\n"
          "running; 'trawl cancel' ends it. The exit status is 0 if every stage has a winner.",
          {kClusterOption, kSetOption, kReuseOption, kJsonOption},
          [](const Arguments& arguments) {
            return follow_to_result(submit_sweep_file(arguments, stderr), arguments.has("json"));
          },
          true,
          true};
}

}  // namespace trawl::cli
