#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/store/sharing.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {
namespace {

int run_share(const Arguments& arguments) {
  using store::Readers;
  const std::string& whom = arguments.positional()[0];
  const Readers readers = whom == "nobody"  ? Readers::kNobody
                          : whom == "group" ? Readers::kGroup
                                            : Readers::kEveryone;
  const auto group = arguments.value("group");
  if (group && readers != Readers::kGroup) throw BadInput("trawl: --group goes with 'trawl share group'");
  const store::Store store = chosen_store(arguments);
  store.open_database();
  store.create();
  const Strings obstacles = store::share_store(store.folder(), readers, group);
  fmt::print("{} can be read by {}.\n", store.folder().string(),
             readers == Readers::kNobody     ? "you alone"
             : readers == Readers::kEveryone ? "everyone"
             : group                         ? "the group " + *group
                                             : "its group");
  for (const std::string& obstacle : obstacles) fmt::print(stderr, "warning: {}\n", obstacle);
  return kSuccess;
}

}  // namespace

CommandSpec share_command() {
  return {"share",
          "group|everyone|nobody",
          "let others read the store, or make it private again",
          "A store is private until it is shared. Readers see its sweeps' commands, variables, logs and\n"
          "results, and can change nothing. What a trial wrote to its own folder gains no permission.",
          {{"group", "NAME", "give the files to this group of yours; by default they keep theirs"}},
          run_share};
}

}  // namespace trawl::cli
