// A controller's hold on one cluster's record: what it has decided, and what that adds up to.
#pragma once

#include "common/records/journal.h"
#include "orchestrator/control/lease.h"
#include "orchestrator/store/snapshot.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::control {

class ClusterJournal {
 public:
  // Seals the journals of earlier controllers, so that nothing they still write can count.
  ClusterJournal(const store::SweepFolder& folder, const std::string& cluster, const Lease& lease,
                 store::Database& database);

  // Only what was committed may be acted on: it is durable, and every later controller will see it.
  // Throws LeaseLost if that may not be so.
  void commit(const store::Records& records);
  // For a long series of commits, since a snapshot takes as long as there are jobs. End it with refresh().
  void commit_without_snapshot(const store::Records& records);
  // Takes in what the journals have gained. This and commit() invalidate references into the snapshot.
  void refresh();

  const store::Snapshot& snapshot() const { return snapshot_; }
  const store::Database& database() const { return database_; }

 private:
  void update_snapshot();

  const store::SweepFolder& folder_;
  store::ClusterKey key_;
  const Lease& lease_;
  store::Database& database_;
  JournalWriter journal_;
  store::Snapshot snapshot_;
  std::optional<std::int64_t> snapshot_version_;
};

}  // namespace trawl::control
