#include "orchestrator/scheduler/scheduler.h"

#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/scheduler/local.h"
#include "orchestrator/scheduler/slurm.h"

namespace trawl::scheduler {

std::unique_ptr<Scheduler> make_scheduler(const spec::Sweep& sweep, const spec::Site& site) {
  Environment environment = current_environment();
  for (const auto& [name, value] : sweep.search_paths) environment[name] = value;
  if (site.is_local()) return make_local(site, environment);
  return make_slurm(site, environment);
}

void check_can_submit(const spec::Site& site) {
  if (!site.is_local() && !find_program("sbatch")) {
    throw BadInput(fmt::format(
        "cluster '{}' uses Slurm, but sbatch is not on the PATH; submit from one of its login nodes",
        site.name));
  }
}

}  // namespace trawl::scheduler
