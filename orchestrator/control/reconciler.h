// One pass for one cluster: read the scheduler and the journals, record, decide, submit or cancel.
// What it keeps in memory only saves work, so it can be killed at any instruction and run again.
#pragma once

#include "common/os/subprocess.h"
#include "orchestrator/control/cluster_journal.h"
#include "orchestrator/plan/context.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {

class Reconciler {
 public:
  Reconciler(const store::SweepFolder& folder, const spec::Sweep& sweep, std::size_t position,
             const Lease& lease, store::Database& database);

  void pass();

 private:
  plan::Context context() const;
  plan::Context context_for_deciding();
  const store::Waits& waits_of_reused(const std::string& sweep);
  scheduler::Job job_of(const store::OpenJob& state) const;
  void refresh_history_if_due();
  void poll_if_due();
  void poll();
  void decide();
  void write_files();
  void submit_unsent();
  bool submit(store::OpenJob& job);
  void notify(const std::string& text);

  const store::SweepFolder& folder_;
  const spec::Sweep& sweep_;
  std::size_t position_;
  const spec::Site& site_;
  plan::Reusable reusable_;
  bool files_can_lag_;
  ClusterJournal journal_;
  std::unique_ptr<scheduler::Scheduler> scheduler_;

  // By the sweep that results were taken from.
  std::map<std::string, store::Waits> reused_waits_;
  // By job: how many of its batches are known to be on disk.
  std::map<std::string, int> written_;
  // What the jobs were last known to be doing. A change makes the scheduler worth asking soon.
  std::string activity_;
  double poll_interval_ = 0;
  double next_poll_ = 0;
  std::optional<Child> history_refresh_;
  double next_history_check_ = 0;
  // By partition.
  std::map<std::string, double> next_submission_;
  std::optional<double> last_submission_;
};

}  // namespace trawl::control
