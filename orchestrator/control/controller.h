// Drives one sweep on all of its clusters, for as long as it holds the lease.
#pragma once

#include <list>

#include "orchestrator/control/reconciler.h"
#include "orchestrator/remote/mirror.h"

namespace trawl::control {

// A compute node cannot reach the clusters behind SSH.
enum class Reach { kAllClusters, kThisSiteOnly, kFromJob };

class Controller {
 public:
  // Nothing if a live controller has the sweep.
  static std::unique_ptr<Controller> take_over(const store::SweepFolder& folder,
                                               Reach reach = Reach::kAllClusters);
  Controller(store::SweepFolder folder, Lease lease, Reach reach);

  // One pass over each cluster. A fault that may pass, such as a full disk, is returned for the caller to
  // report, and the next pass tries again. Throws LeaseLost.
  std::optional<std::string> pass();
  bool finished() const;
  // Whether a webhook that failed is still to be tried again.
  bool has_unsent_news() const { return next_announcement_.has_value(); }
  // Brings trawl.db up to date, and lets another controller take over at once. If the sweep has finished, it
  // then stays for the webhook's next few tries, since no later pass may come.
  void hand_back();

 private:
  bool is_finished(const std::string& cluster) const;
  void announce_news();
  void update_store();

  store::SweepFolder folder_;
  Lease lease_;
  spec::Sweep sweep_;
  // Private, so that no reader's lock on trawl.db can hold the sweep up.
  store::Database database_;
  std::list<Reconciler> reconcilers_;
  std::map<std::string, remote::Mirror> mirrors_;
  bool last_pass_was_clean_ = true;
  std::int64_t changes_in_store_ = 0;
  double next_store_update_ = 0;
  // On the steady clock.
  std::optional<double> next_announcement_;
};

double pause_between_passes(const store::SweepFolder& folder);

}  // namespace trawl::control
