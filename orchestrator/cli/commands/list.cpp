#include "common/os/clock.h"
#include "orchestrator/analysis/results/status.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/output/summaries.h"

namespace trawl::cli {
namespace {

int run_list(const Arguments& arguments) {
  const store::Store store = chosen_store(arguments);
  print_result(arguments.has("json"), analysis::list_of_sweeps(store, store.open_database()),
               [](const auto& sweeps) { return output::describe_sweeps(sweeps, wall_time()); });
  return kSuccess;
}

}  // namespace

CommandSpec list_command() {
  return {"list",
          "",
          "list the store's sweeps",
          "Lists the sweeps in the store, the latest last. Other commands take a name or an id from it.",
          {kJsonOption},
          run_list};
}

}  // namespace trawl::cli
