#include <fmt/format.h>

#include "orchestrator/cli/command.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {

CommandSpec rebuild_command() {
  return {"rebuild",
          "",
          "make the database again from the journals",
          "Replaces trawl.db with one made from the journals, which are the record. It is safe while\n"
          "sweeps run. Tables that you added to it yourself are not kept.",
          {},
          [](const Arguments& arguments) {
            const store::Store store = chosen_store(arguments);
            const auto sweeps = static_cast<double>(store.rebuild_database());
            fmt::print("Rebuilt {} from the journals of {}.\n", (store.folder() / "trawl.db").string(),
                       counted(sweeps, "sweep"));
            return kSuccess;
          }};
}

}  // namespace trawl::cli
