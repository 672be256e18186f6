#include "orchestrator/control/unattended.h"

#include <fcntl.h>

#include "common/os/clock.h"
#include "orchestrator/control/follow_up.h"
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

bool wants_follow_ups(const spec::Cluster& cluster) {
  return cluster.site.controller == spec::driver::kJob && !cluster.site.is_remote();
}

void arrange_follow_ups(const store::SweepFolder& folder, const spec::Sweep& sweep) {
  for (const auto& cluster : sweep.clusters) {
    if (wants_follow_ups(cluster)) arrange_follow_up(folder, sweep, cluster, store::private_database(folder));
  }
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
    if (controller->finished()) return;
    controller.reset();
  }
}

void advance(const store::SweepFolder& folder, Reach reach) {
  std::optional<std::string> error;
  if (const auto controller = Controller::take_over(folder, reach)) {
    error = controller->pass();
    controller->hand_back();
  }
  arrange_follow_ups(folder, folder.read_spec());
  if (error) throw Failure(*error);
}

bool wants_detached_controller(const spec::Sweep& sweep) {
  return std::ranges::any_of(sweep.clusters, [](const spec::Cluster& cluster) {
    return cluster.site.is_remote() || cluster.site.controller == spec::driver::kDetached;
  });
}

bool needs_advancing(const spec::Sweep& sweep) {
  return !wants_detached_controller(sweep) &&
         std::ranges::any_of(sweep.clusters, [](const spec::Cluster& cluster) {
           return cluster.site.controller == spec::driver::kNone;
         });
}

void leave_running(const store::SweepFolder& folder) {
  const spec::Sweep sweep = folder.read_spec();
  if (!wants_detached_controller(sweep)) return advance(folder, Reach::kAllClusters);
  if (!Lease::holder(folder.leases())) start_detached_controller(folder);
  arrange_follow_ups(folder, sweep);
}

}  // namespace trawl::control
