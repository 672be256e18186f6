#include "orchestrator/control/controller.h"

#include <fcntl.h>

#include "common/clock.h"
#include "orchestrator/store/store.h"

namespace trawl::control {
namespace {

// Journals are looked at this often. The scheduler is asked far less.
constexpr double kPause = 0.1;
constexpr double kPauseOnSharedStore = 2;
// Readers catch up by themselves; this is for programs that open trawl.db directly.
constexpr double kPassesBetweenStoreUpdates = 15;
constexpr double kStoreLockPatience = 1;
constexpr double kStartPatience = 10;

}  // namespace

std::unique_ptr<Controller> Controller::take_over(const store::SweepFolder& folder) {
  auto lease = Lease::acquire(folder.leases());
  return lease ? std::make_unique<Controller>(folder, std::move(*lease)) : nullptr;
}

Controller::Controller(store::SweepFolder folder, Lease lease)
    : folder_(std::move(folder)),
      lease_(std::move(lease)),
      sweep_(folder_.read_spec()),
      database_(store::private_database(folder_)) {
  for (std::size_t position = 0; position < sweep_.clusters.size(); ++position)
    clusters_.emplace_back(folder_, sweep_, position, lease_, database_);
}

std::optional<std::string> Controller::pass() {
  std::optional<std::string> fault;
  for (Reconciler& cluster : clusters_) {
    lease_.renew();
    try {
      cluster.pass();
    } catch (const LeaseLost&) {
      throw;
    } catch (const std::exception& error) {
      fault = error.what();
    }
  }
  last_pass_was_clean_ = !fault;
  if (steady_time() >= next_store_update_) update_store();
  return fault;
}

bool Controller::finished() const { return std::ranges::all_of(clusters_, &Reconciler::finished); }

double pause_between_passes(const store::SweepFolder& folder) {
  return is_local_file_system(folder.path()) ? kPause : kPauseOnSharedStore;
}

void Controller::update_store() {
  if (changes_in_store_ == database_.changes()) return;
  const double began = steady_time();
  try {
    store::Store(folder_.store()).open_database({folder_.id()}, kStoreLockPatience);
    changes_in_store_ = database_.changes();
  } catch (const std::exception& error) {
    fmt::print(stderr, "trawl: the database is not up to date, but nothing is lost: {}\n", error.what());
  }
  // Copying a large database must not take up the controller's day.
  next_store_update_ = steady_time() + kPassesBetweenStoreUpdates *
                                           std::max(pause_between_passes(folder_), steady_time() - began);
}

void Controller::hand_back() {
  update_store();
  if (last_pass_was_clean_) lease_.release();
}

void control_to_the_end(const store::SweepFolder& folder) {
  const auto controller = Controller::take_over(folder);
  if (!controller) return;
  for (std::optional<std::string> reported;; sleep_for(pause_between_passes(folder))) {
    const auto fault = controller->pass();
    if (fault && fault != reported) fmt::print(stderr, "trawl: {}; trying again\n", *fault);
    reported = fault;
    if (controller->finished()) return controller->hand_back();
  }
}

void start_detached_controller(const store::SweepFolder& folder) {
  const File log(folder.controller_log(), O_WRONLY | O_CREAT | O_APPEND);
  Child child({{fs::read_symlink("/proc/self/exe"), "controller", "--store", folder.store(), folder.id()}},
              log, log);
  const double deadline = steady_time() + kStartPatience;
  while (!Lease::holder(folder.leases()) && steady_time() < deadline) {
    if (const auto status = child.wait_for(0.01)) {
      if (status->succeeded()) return;
      throw Failure(fmt::format("the controller {}; see {}, then run 'trawl resume'", status->describe(),
                                log.path().string()));
    }
  }
}

}  // namespace trawl::control
