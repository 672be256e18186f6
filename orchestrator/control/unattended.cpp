#include "orchestrator/control/unattended.h"

#include <fcntl.h>

#include "common/os/clock.h"
#include "orchestrator/control/follow_up.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"

namespace trawl::control {
namespace {

constexpr double kStartPatience = 10;

void start_detached_controller(const store::SweepFolder& folder) {
  const File log(folder.controller_log(), O_WRONLY | O_CREAT | O_APPEND);
  // The kept copy, which no rebuild or upgrade takes away.
  Child child({{folder.program(), "controller", "--store", folder.store(), folder.id()}}, log, log);
  const double deadline = steady_time() + kStartPatience;
  while (!Lease::holder(folder.leases()) && steady_time() < deadline) {
    if (const auto status = child.wait_for(0.01)) {
      if (status->succeeded()) return;
      throw Failure(fmt::format("the controller {}; see {}, then run 'trawl resume'", status->describe(),
                                log.path().string()));
    }
  }
}

bool needs_advancing(const spec::Sweep& sweep) {
  return !wants_detached_controller(sweep) &&
         std::ranges::any_of(sweep.clusters, [](const spec::Cluster& cluster) {
           return cluster.site.controller == spec::driver::kNone;
         });
}

// A job that makes a pass stands in for a detached controller too, which has died with the user's job.
void arrange_follow_ups(const store::SweepFolder& folder, const spec::Sweep& sweep, Reach reach,
                        Records records) {
  for (const auto& cluster : sweep.clusters) {
    const spec::Site& site = cluster.site;
    const bool stands_in =
        reach == Reach::kFromJob && site.controller == spec::driver::kDetached && site.can_pass_by_jobs();
    if (!site.is_remote() && (site.controller == spec::driver::kJob || stands_in))
      arrange_follow_up(folder, sweep, cluster, store::private_database(folder), records);
  }
}

// Whether a job of the cluster can depend on the job that this process is in, and then make the passes.
bool can_stand_by(const spec::Sweep& sweep, const spec::Site& site) {
  const auto is_as_here = [&](const std::string& name) {
    return !site.scheduler_env.contains(name) ||
           environment_variable(name.c_str()) == site.scheduler_env.at(name);
  };
  // The job would run the sweep's own copy of trawl, and another release's may not stand in.
  return site.can_pass_by_jobs() && sweep.trawl_version == TRAWL_VERSION &&
         scheduler::enclosing_job(site.traits()) &&
         std::ranges::all_of(site.traits().cluster_variables, is_as_here) &&
         (site.slurm_cluster.empty() ||
          environment_variable(site.traits().cluster_name_variable) == site.slurm_cluster);
}

}  // namespace

void control_to_the_end(const store::SweepFolder& folder) {
  std::unique_ptr<Controller> controller;
  for (std::optional<std::string> reported;; sleep_for(pause_between_passes(folder))) {
    std::optional<std::string> error;
    try {
      if (!controller && !(controller = Controller::take_over(folder))) return;
      error = controller->pass();
    } catch (const std::runtime_error& thrown) {
      // It has lost the lease, or could not take it, as on a full disk.
      controller.reset();
      error = thrown.what();
      if (!fs::exists(folder.spec_file())) return;
    }
    // Not with fmt, which throws when the log's disk is full.
    if (error && error != reported) std::fprintf(stderr, "trawl: %s\n", error->c_str());
    reported = error;
    if (!controller || !controller->finished() || controller->has_unsent_news()) continue;
    controller->hand_back();
    // A retry asked for just now saw a live controller, and started none.
    if (controller->finished()) {
      outlive_enclosing_job(folder);
      return;
    }
    controller.reset();
  }
}

void advance(const store::SweepFolder& folder, Reach reach) {
  std::optional<std::string> error;
  Records records = Records::kStale;
  if (const auto controller = Controller::take_over(folder, reach)) {
    error = controller->pass();
    if (!error) records = Records::kCurrent;
    controller->hand_back();
  }
  arrange_follow_ups(folder, folder.read_spec(), reach, records);
  if (error) throw Failure(*error);
}

bool wants_detached_controller(const spec::Sweep& sweep) {
  return std::ranges::any_of(sweep.clusters, [](const spec::Cluster& cluster) {
    return cluster.site.is_remote() || cluster.site.controller == spec::driver::kDetached;
  });
}

void leave_running(const store::SweepFolder& folder) {
  const spec::Sweep sweep = folder.read_spec();
  if (!wants_detached_controller(sweep)) return advance(folder, Reach::kAllClusters);
  if (!Lease::holder(folder.leases())) start_detached_controller(folder);
  arrange_follow_ups(folder, sweep, Reach::kAllClusters, Records::kCurrent);
  outlive_enclosing_job(folder);
}

std::optional<std::string> outlive_enclosing_job(const store::SweepFolder& folder) {
  std::optional<std::string> job;
  for (const scheduler::Traits* traits : scheduler::all_schedulers())
    job = job ? job : scheduler::enclosing_job(*traits);
  const spec::Sweep sweep = folder.read_spec();
  const std::string stops =
      fmt::format("You are inside job {}, and the sweep stops moving on when that ends", job.value_or(""));
  std::optional<std::string> warning;
  for (const auto& cluster : sweep.clusters) {
    const spec::Site& site = cluster.site;
    if (site.is_remote() || site.controller != spec::driver::kDetached) continue;
    if (!job && !has_had_standby(folder, sweep, cluster)) continue;
    try {
      if (store::is_finished(store::private_database(folder), folder, site.name)) {
        withdraw_follow_ups(folder, sweep, cluster);
      } else if (job && can_stand_by(sweep, site)) {
        arrange_standby(folder, sweep, cluster, *job);
      } else if (job) {
        warning = stops;
      }
    } catch (const std::runtime_error& error) {
      if (job) warning = fmt::format("{} ({})", stops, error.what());
    }
  }
  if (warning) *warning += ". 'trawl resume' then carries it on.";
  return warning;
}

std::string describe_how_it_goes_on(const store::SweepFolder& folder) {
  if (needs_advancing(folder.read_spec())) return "It moves on whenever you run 'trawl advance'.";
  return outlive_enclosing_job(folder).value_or("It finishes by itself, also after you log out.");
}

}  // namespace trawl::control
