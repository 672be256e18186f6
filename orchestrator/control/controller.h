// Drives one sweep on all of its clusters, for as long as it holds the lease.
#pragma once

#include <list>

#include "orchestrator/control/reconciler.h"

namespace trawl::control {

class Controller {
 public:
  // Nothing if a live controller has the sweep.
  static std::unique_ptr<Controller> take_over(const store::SweepFolder& folder);
  Controller(store::SweepFolder folder, Lease lease);

  // One pass over each cluster. A fault that may pass, such as a full disk, is returned for the caller to
  // report, and the next pass tries again. Throws LeaseLost.
  std::optional<std::string> pass();
  bool finished() const;
  // Brings trawl.db up to date, and lets another controller take over at once.
  void hand_back();

 private:
  void update_store();

  store::SweepFolder folder_;
  Lease lease_;
  spec::Sweep sweep_;
  // Private, so that no reader's lock on trawl.db can hold the sweep up.
  store::Database database_;
  std::list<Reconciler> clusters_;
  bool last_pass_was_clean_ = true;
  std::int64_t changes_in_store_ = 0;
  double next_store_update_ = 0;
};

double pause_between_passes(const store::SweepFolder& folder);

// Passes until the sweep has finished or another controller has it. What the detached controller runs.
void control_to_the_end(const store::SweepFolder& folder);
// Starts that in a process of its own, which outlives the user's login. Returns once it holds the lease.
void start_detached_controller(const store::SweepFolder& folder);

}  // namespace trawl::control
