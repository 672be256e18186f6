#include "orchestrator/control/unattended.h"

#include "orchestrator/cli/command.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {

CommandSpec controller_command() {
  return {"controller",
          "SWEEP_ID",
          nullptr,
          "The detached controller that 'trawl submit' starts. By hand, use 'trawl resume'.",
          {},
          [](const Arguments& arguments) {
            control::control_to_the_end(chosen_store(arguments).own_sweep(arguments.positional()[0]));
            return kSuccess;
          }};
}

}  // namespace trawl::cli
