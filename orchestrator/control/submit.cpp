#include "orchestrator/control/submit.h"

#include "common/os/paths.h"
#include "common/os/processes.h"
#include "common/records/code_version.h"
#include "orchestrator/control/builtin_worker.h"
#include "orchestrator/control/interruption.h"
#include "orchestrator/control/reuse.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/remote/remote_call.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/job_setup.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/sweep/workload_reader.h"

namespace trawl::control {
namespace {

fs::path runner_program() { return this_program().parent_path() / "trawl-runner"; }

void copy_variables(const Strings& names, Environment& into) {
  for (const auto& name : names) {
    if (const auto value = environment_variable(name)) into.emplace(name, *value);
  }
}

// Everything that can be refused, before anything is written.
void check_submission(const store::Store& store, const spec::Sweep& sweep) {
  if (!fs::exists(runner_program()))
    throw Failure(
        fmt::format("{} is missing; it belongs in the same folder as trawl", runner_program().string()));
  for (const auto& cluster : sweep.clusters) {
    if (cluster.site.is_remote()) continue;
    if (!cluster.workload.reporter.is_null() && contains(store.folder().string(), ":"))
      throw BadInput(
          "trawl: the store's path has a colon, so it cannot go on PYTHONPATH; choose another with --store");
    scheduler::check_can_submit(cluster.site, store.folder());
    // Refuses a store whose path cannot stand in this site's template.
    scheduler::render_job_script(sweep, cluster, {}, JobFolder(store.folder()), "");
    if (cluster.workload.is_builtin()) find_worker(cluster.site, store);
  }
  check_worker_suits_gpus(sweep, store);
  // Refuses a store from a newer release.
  if (store.exists()) store.open_database();
}

store::SweepFolder freeze(const store::Store& store, spec::Sweep sweep) {
  sweep.controller = store.keep_program(this_program());
  sweep.runner = store.keep_program(runner_program());
  if (std::ranges::any_of(sweep.clusters,
                          [](const auto& cluster) { return !cluster.workload.reporter.is_null(); }))
    sweep.reporter = store.keep_reporter();
  sweep.search_paths.merge(scheduler::current_search_paths());
  for (auto& cluster : sweep.clusters) {
    spec::Site& site = cluster.site;
    if (site.is_remote()) continue;
    site.host = host_name();
    for (const scheduler::Traits* traits : scheduler::all_schedulers())
      copy_variables(traits->cluster_variables, site.scheduler_env);
    if (cluster.workload.is_builtin()) site.worker = store.keep_program(find_worker(site, store));
    if (cluster.code.is_null() && !cluster.workload.is_builtin())
      cluster.code = describe_code(cluster.workload.cwd);
    cluster.fingerprint = fingerprint_of(sweep, cluster);
  }
  if (sweep.reuse) {
    for (const auto& [cluster, results] : find_reusable(store, sweep)) {
      const fs::path file = store.sweep(sweep.id).reusable_results(cluster);
      fs::create_directories(file.parent_path());
      create_once(file, dump(Json(results)));
    }
  }
  return store.add(sweep);
}

}  // namespace

spec::Sweep part_for(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  spec::Sweep part = sweep;
  part.clusters = {cluster};
  part.clusters[0].site.ssh.clear();
  part.search_paths.clear();
  return part;
}

store::SweepFolder submit_sweep(const store::Store& store, spec::Sweep sweep) {
  exit_on_interruption();
  check_submission(store, sweep);
  store::stamp_submission(sweep);
  for (auto& cluster : sweep.clusters) {
    // A copy may come without its history.
    cluster.code = cluster.copy.empty() ? Json() : describe_code(fs::path(sweep.file).parent_path());
    if (cluster.site.is_remote())
      remote::remote_call(cluster, "adopt", part_for(sweep, cluster), fs::path(sweep.file).parent_path());
  }
  defer_interruptions();
  store::SweepFolder folder = freeze(store, sweep);
  // The first jobs go in from here, so that a refusal reaches the user at once.
  if (const auto controller = Controller::take_over(folder)) {
    if (const auto error = controller->pass())
      throw Failure(*error + "; correct that, then run 'trawl resume'");
    controller->hand_back();
    if (controller->finished()) return folder;
  }
  leave_running(folder);
  return folder;
}

void adopt_sweep(const store::Store& store, spec::Sweep sweep, const fs::path& code) {
  spec::Cluster& cluster = sweep.clusters.at(0);
  fs::path folder = fs::current_path();
  if (fs::exists(code)) {
    folder = fs::current_path() / "code" / sweep.id;
    fs::create_directories(folder.parent_path());
    fs::rename(code, folder);
  }
  try {
    for (const auto& warning : spec::resolve_remote_workload(cluster, folder))
      fmt::print(stderr, "{}\n", warning);
    check_submission(store, sweep);
  } catch (const std::exception&) {
    if (folder != fs::current_path()) fs::rename(folder, code);
    throw;
  }
  freeze(store, sweep);
}

}  // namespace trawl::control
