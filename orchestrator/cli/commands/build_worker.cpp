#include <fmt/format.h>

#include "orchestrator/cli/chosen_sites.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/sweep_file.h"
#include "orchestrator/control/builtin_worker.h"
#include "orchestrator/remote/remote_call.h"

namespace trawl::cli {
namespace {

int run_build_worker(const Arguments& arguments) {
  for (const auto& cluster :
       arguments.first() ? check_sweep_file(arguments, false).sweep.clusters : chosen_sites(arguments)) {
    const spec::Site& site = cluster.site;
    fmt::print(stderr, "Building trawl-worker on {}. It takes a few minutes.\n", site.name);
    fmt::print("{}\n", site.is_remote() ? trim(remote::remote_call(cluster, "build-worker", site))
                                        : control::build_worker(chosen_store(arguments), site).string());
  }
  return kSuccess;
}

}  // namespace

CommandSpec build_worker_command() {
  return {"build-worker",
          "[SWEEP.yaml]",
          "build the built-in worker against a cluster's own PyTorch",
          "Builds trawl-worker on each cluster, also over SSH, after the site's setup lines. They must\n"
          "provide PyTorch, CMake, a C++20 compiler, libjpeg, zlib and nlohmann_json. It is kept in that\n"
          "cluster's store, and later sweeps use it.",
          {kClusterOption, kSetOption},
          run_build_worker};
}

}  // namespace trawl::cli
