#include "orchestrator/cli/follow.h"
#include "orchestrator/cli/sweep_file.h"

namespace trawl::cli {

CommandSpec run_command() {
  return {"run",
          "SWEEP.yaml",
          "measure a job script, a command or a sweep file, and print the answer",
          "Measures your job on each GPU type, tries what could make it faster, and prints the answer.\n"
          "It changes none of your files. Ctrl-C leaves the sweep\n"
          "running; 'trawl cancel' ends it. The exit status is 0 if every stage has a winner.",
          {kClusterOption, kSetOption, kReuseOption, kJsonOption},
          [](const Arguments& arguments) {
            return follow_to_result(submit_sweep_file(arguments, stderr), arguments.has("json"));
          },
          true,
          true};
}

}  // namespace trawl::cli
