#include "orchestrator/scheduler/scheduler.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/paths.h"

namespace trawl::scheduler {

std::unique_ptr<Scheduler> make_scheduler(const spec::Sweep& sweep, const spec::Site& site) {
  Environment environment = current_environment();
  for (const auto& [name, value] : sweep.search_paths) environment[name] = value;
  return site.traits().connect(site, environment);
}

void check_can_submit(const spec::Site& site, const fs::path& store) {
  if (!find_program(site.traits().submit_program)) {
    throw BadInput(fmt::format(
        "{} is not on the PATH; submit from a login node of {}, or give its site file an 'ssh' host",
        site.traits().submit_program, site.name));
  }
  const auto holds_store = [&](const std::string& typed) {
    const TypedPath folder(typed);
    if (!folder.variable.empty() && !environment_variable(folder.variable)) return false;
    return *store.lexically_relative(fs::weakly_canonical(folder.expand())).begin() != "..";
  };
  if (!site.writable.empty() && std::ranges::none_of(site.writable, holds_store)) {
    throw BadInput(fmt::format("jobs on {} cannot run from {}; choose a store under {} with --store",
                               site.name, store.string(), join(site.writable, " or ")));
  }
}

}  // namespace trawl::scheduler
