#include <fmt/format.h>

#include <cstdlib>

#include "common/os/paths.h"
#include "common/os/subprocess.h"
#include "common/protocol.h"
#include "orchestrator/analysis/script/exec_settings.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {
namespace {

// The home folder is seen from every node, but some sites give jobs no right to write there.
fs::path reporter_for_job() {
  try {
    return store::unpack_reporter(
        fs::path(environment_variable("XDG_CACHE_HOME").value_or(home_folder() / ".cache")) / "trawl");
  } catch (const std::exception&) {
    // It is never removed, since this process becomes the program.
    static const TemporaryFolder folder;
    return store::unpack_reporter(folder.path());
  }
}

int run_exec(const Arguments& arguments) {
  Json options = analysis::read_exec_settings(arguments.positional());
  if (arguments.program().empty())
    throw BadInput("trawl: no program is named; write it like: trawl exec num_workers=4 -- python train.py");
  const Json outer =
      Json::parse(environment_variable(protocol::kReporterVariable).value_or("{}"), nullptr, false);
  if (outer.is_object() && !outer.empty()) {
    // A sweep is measuring this script, and its own values win.
    options.merge_patch(outer);
  } else {
    options["measure"] = false;
    const std::string folder = reporter_for_job();
    if (contains(folder, ":"))
      throw Failure(fmt::format(
          "{} has a colon, so it cannot go on PYTHONPATH; set XDG_CACHE_HOME to another folder", folder));
    const auto path = environment_variable("PYTHONPATH");
    ::setenv("PYTHONPATH", (path ? folder + ":" + *path : folder).c_str(), 1);
  }
  ::setenv(protocol::kReporterVariable, dump(options).c_str(), 1);
  become_program(arguments.program());
}

}  // namespace

CommandSpec exec_command() {
  return {
      "exec",
      "[NAME=VALUE...]",
      "run your real training with the advised settings",
      "Runs a PyTorch program with settings that it has no flags for. It measures nothing, and the program\n"
      "runs to its end and writes its files as usual. These can be set:\n\n"
      "  batch_size, batch_scale, micro_batch_scale, num_workers, prefetch_factor, pin_memory,\n"
      "  persistent_workers, precision, compile, channels_last, fused_optimizer, cudnn_benchmark",
      {},
      run_exec,
      true};
}

}  // namespace trawl::cli
