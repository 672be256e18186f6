#include "orchestrator/control/submit.h"

#include "orchestrator/control/controller.h"
#include "orchestrator/scheduler/job_script.h"

namespace trawl::control {
namespace {

// Only these are stored: the rest of the environment may hold secrets.
const Strings kSearchPathVariables = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX"};

fs::path require_program(const std::string& name, std::string_view remedy) {
  fs::path path = sibling_program(name);
  if (!fs::exists(path)) throw Failure(fmt::format("{} is missing; {}", path.string(), remedy));
  return path;
}

}  // namespace

fs::path sibling_program(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

store::SweepFolder submit_sweep(const store::Store& store, spec::Sweep sweep) {
  const fs::path runner = require_program("trawl-runner", "it belongs in the same folder as trawl");
  std::optional<fs::path> worker;
  for (const auto& cluster : sweep.clusters) {
    scheduler::check_can_submit(cluster.site);
    // Refuses a store whose path cannot stand in this site's template.
    scheduler::render_job_script(cluster.site, {}, store.folder(), runner);
    if (cluster.workload.is_builtin())
      worker = require_program("trawl-worker", "the built-in workload needs it, and deploy/setup builds it");
  }
  // Refuses a store from a newer release before anything is added to it.
  if (store.exists()) store.open_database();

  sweep.runner = store.keep_program(runner);
  if (worker) sweep.worker = store.keep_program(*worker);
  for (const auto& name : kSearchPathVariables) {
    if (const auto value = environment_variable(name)) sweep.search_paths[name] = *value;
  }
  store::SweepFolder folder = store.add(sweep);

  // The first jobs go in from here, so that a refusal reaches the user at once.
  if (const auto controller = Controller::take_over(folder)) {
    if (const auto fault = controller->pass())
      throw Failure(*fault + "; once that is mended, run 'trawl resume'");
    controller->hand_back();
    if (controller->finished()) return folder;
  }
  start_detached_controller(folder);
  return folder;
}

}  // namespace trawl::control
