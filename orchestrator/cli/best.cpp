#include "orchestrator/cli/stored_sweep.h"

namespace trawl::cli {

CommandSpec best_command() {
  return {
      "best",
      "[SWEEP]",
      "print the best configuration per cluster and GPU",
      "Prints the best configuration for each cluster and GPU type, and the stage that found it. Modes are\n"
      "never ranked against each other: if any 'train' trial has a result, only those count.",
      {kJsonOption},
      [](const Arguments& arguments) {
        print_best(open_sweep(arguments, arguments.first()), arguments.has("json"));
        return kSuccess;
      }};
}

}  // namespace trawl::cli
