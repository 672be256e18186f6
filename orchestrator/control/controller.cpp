#include "orchestrator/control/controller.h"

#include "common/os/clock.h"
#include "orchestrator/control/announce.h"
#include "orchestrator/control/interruption.h"
#include "orchestrator/store/catch_up.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"

namespace trawl::control {
namespace {

// Journals are looked at this often. The scheduler is asked far less.
constexpr double kPause = 0.1;
constexpr double kPauseOnSharedStore = 2;
// Readers catch up by themselves; this is for programs that open trawl.db directly.
constexpr double kPassesBetweenStoreUpdates = 15;
constexpr double kStoreLockPatience = 1;
// Someone may be waiting for the command to end.
constexpr double kLongestWaitForWebhook = 5;

}  // namespace

std::unique_ptr<Controller> Controller::take_over(const store::SweepFolder& folder, Reach reach) {
  auto lease = Lease::acquire(folder.leases());
  if (!lease) return nullptr;
  try {
    return std::make_unique<Controller>(folder, *lease, reach);
  } catch (const std::exception&) {
    lease->abandon();
    throw;
  }
}

Controller::Controller(store::SweepFolder folder, Lease lease, Reach reach)
    : folder_(std::move(folder)),
      lease_(std::move(lease)),
      sweep_(folder_.read_spec()),
      database_(store::private_database(folder_)) {
  for (std::size_t position = 0; position < sweep_.clusters.size(); ++position) {
    const spec::Site& site = sweep_.clusters[position].site;
    if (!site.is_remote()) {
      reconcilers_.emplace_back(folder_, sweep_, position, lease_, database_);
    } else if (reach == Reach::kAllClusters) {
      mirrors_.try_emplace(site.name, folder_, site);
    }
  }
}

std::optional<std::string> Controller::pass() {
  std::optional<std::string> error;
  // One cluster's fault must not hold up the others.
  const auto attempt = [&](const std::function<void()>& step) {
    lease_.renew();
    try {
      step();
    } catch (const LeaseLost&) {
      throw;
    } catch (const std::exception& thrown) {
      error = thrown.what();
    }
  };
  for (Reconciler& cluster : reconcilers_) attempt([&] { cluster.pass(); });
  for (auto& mirror : mirrors_) {
    attempt([&] {
      if (!is_finished(mirror.first)) mirror.second.exchange_if_due();
      store::catch_up(database_, folder_);
    });
  }
  attempt([&] { announce_news(); });
  last_pass_was_clean_ = !error;
  if (steady_time() >= next_store_update_) update_store();
  return error;
}

bool Controller::is_finished(const std::string& cluster) const {
  return store::is_finished(database_, folder_, cluster);
}

bool Controller::finished() const {
  return std::ranges::all_of(sweep_.clusters,
                             [&](const spec::Cluster& cluster) { return is_finished(cluster.site.name); });
}

// A cluster behind SSH announces its own end, since this side may never hear of it.
void Controller::announce_news() {
  if (sweep_.notify.empty()) return;
  next_announcement_.reset();
  const auto tell = [&](const Announcement& news) {
    const auto wait = announce(folder_, sweep_, news);
    if (!wait) return;
    const double due = steady_time() + *wait;
    next_announcement_ = std::min(due, next_announcement_.value_or(due));
  };
  for (const store::ClusterProgress& cluster : store::list_clusters(database_, sweep_.id)) {
    const std::string& name = cluster.cluster;
    if (!sweep_.clusters[cluster.position].site.is_remote()) {
      if (is_finished(name))
        tell({name, name_of(cluster.state), cluster.message.value_or(""), std::to_string(cluster.retries)});
    } else if (const auto connection_error = remote::read_connection_error(folder_, name);
               connection_error && connection_error->needs_login && !connection_error->next_try) {
      tell({name, "needs login", "to fetch its results, type: trawl login " + sweep_.id,
            fmt::format("{:.0f}", connection_error->since)});
    }
  }
}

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
    std::fprintf(stderr, "trawl: the database is not up to date, but nothing is lost: %s\n", error.what());
  }
  // Copying a large database must not take up the controller's day.
  next_store_update_ = steady_time() + kPassesBetweenStoreUpdates *
                                           std::max(pause_between_passes(folder_), steady_time() - began);
}

void Controller::hand_back() {
  update_store();
  if (last_pass_was_clean_) {
    lease_.release();
  } else {
    lease_.abandon();
  }
  while (next_announcement_ && *next_announcement_ - steady_time() <= kLongestWaitForWebhook && finished() &&
         !was_interrupted()) {
    sleep_for(*next_announcement_ - steady_time());
    announce_news();
  }
}

}  // namespace trawl::control
