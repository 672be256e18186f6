#include "orchestrator/control/cluster_journal.h"

#include "orchestrator/store/catch_up.h"

namespace trawl::control {
namespace {

bool ends_whole(const fs::path& journal) {
  return end_of_whole_records(journal) == static_cast<std::int64_t>(fs::file_size(journal));
}

fs::path take_over_journals(const store::SweepFolder& folder, const std::string& cluster,
                            const Lease& lease) {
  std::vector<fs::path> unsealed;
  for (const auto& journal : folder.list_journals(cluster)) {
    // Later decisions stand on what it held, so none can be made without it.
    if (journal.seal && end_of_whole_records(journal.path, 0, journal.seal) != *journal.seal) {
      throw Failure(journal.path.string() +
                    " is damaged; restore it from a backup, or submit the sweep again");
    }
    if (journal.lease && *journal.lease < lease.number() && !journal.seal) unsealed.push_back(journal.path);
  }
  // Carrying on in the same file keeps the count of files down.
  if (lease.follows_release() && unsealed.size() == 1 && ends_whole(unsealed[0])) return unsealed[0];
  for (const fs::path& journal : unsealed) store::SweepFolder::seal(journal);
  return folder.controller_journal(cluster, lease.number());
}

}  // namespace

ClusterJournal::ClusterJournal(const store::SweepFolder& folder, const std::string& cluster,
                               const Lease& lease, store::Database& database)
    : folder_(folder),
      key_{folder.id(), cluster},
      lease_(lease),
      database_(database),
      journal_(take_over_journals(folder, cluster, lease)) {
  // If the lease still holds now that the journal exists, any successor will find the journal and seal it.
  lease_.renew();
}

void ClusterJournal::commit(const store::Records& records) {
  if (records.empty()) return;
  commit_without_snapshot(records);
  update_snapshot();
}

void ClusterJournal::commit_without_snapshot(const store::Records& records) {
  lease_.renew();
  for (const Json& record : records) journal_.append(record);
  journal_.sync();
  lease_.renew();
  const auto before = database_.changes();
  store::catch_up(database_, folder_);
  // The journal was damaged under us, so these records cannot be read, and would be decided again for ever.
  if (database_.changes() == before) {
    lease_.abandon();
    throw LeaseLost();
  }
}

void ClusterJournal::refresh() {
  // A full disk leaves records unwritten, and nothing may be decided without them.
  journal_.sync();
  store::catch_up(database_, folder_);
  update_snapshot();
}

void ClusterJournal::update_snapshot() {
  if (snapshot_version_ == database_.changes()) return;
  snapshot_ = store::load_snapshot(database_, key_);
  snapshot_version_ = database_.changes();
}

}  // namespace trawl::control
