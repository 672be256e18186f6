#include "orchestrator/store/catch_up.h"

#include <SQLiteCpp/Exception.h>
#include <fcntl.h>
#include <sqlite3.h>

#include "common/records/journal.h"
#include "common/records/stored_json.h"
#include "orchestrator/store/apply.h"
#include "orchestrator/store/imported.h"

namespace trawl::store {
namespace {

struct Backlog {
  ClusterKey key;
  JournalFile file;
  std::int64_t taken = 0;
  std::int64_t end = 0;
};

bool knows(const Database& database, const SweepFolder& folder) {
  return database.has_any("SELECT 1 FROM sweeps WHERE id = :id", {{"id", folder.id()}});
}

// An import may rewrite a sweep's files, so the database notes which import it read, as a journal of no
// cluster.
bool has_other_import(const Database& database, const std::string& sweep, std::int64_t stamp) {
  return !database.has_any(
      "SELECT 1 FROM journals WHERE sweep_id = :sweep AND cluster = '' AND taken = :stamp",
      {{"sweep", sweep}, {"stamp", stamp}});
}

void note_taken(Database& database, const ClusterKey& key, const std::string& name, std::int64_t taken) {
  database.execute("INSERT OR REPLACE INTO journals VALUES (:sweep, :cluster, :name, :taken)",
                   {{"sweep", key.sweep}, {"cluster", key.cluster}, {"name", name}, {"taken", taken}});
}

std::vector<Backlog> find_backlogs(const Database& database, const SweepFolder& folder) {
  std::vector<Backlog> backlogs;
  for (const auto& cluster : folder.cluster_names()) {
    std::map<std::string, std::int64_t> taken;
    database.each("SELECT name, taken FROM journals WHERE sweep_id = :sweep AND cluster = :cluster",
                  {{"sweep", folder.id()}, {"cluster", cluster}}, [&](const Row& row) {
                    taken[row.as<std::string>()] = row.get<std::int64_t>("taken").value_or(0);
                  });
    for (const JournalFile& file : folder.list_journals(cluster)) {
      // NFS gives a file's true size only after it is opened.
      const Backlog backlog{{folder.id(), cluster},
                            file,
                            taken[file.path.filename()],
                            file.seal ? *file.seal : File(file.path, O_RDONLY).size()};
      if (file.seal ? backlog.taken != backlog.end : backlog.taken < backlog.end) backlogs.push_back(backlog);
    }
  }
  return backlogs;
}

bool went_too_far(const Backlog& backlog) { return backlog.taken > backlog.end; }

// A torn tail is not worth a write.
bool has_whole_record(const Backlog& backlog) {
  bool found = false;
  read_journal(backlog.file.path, backlog.taken, backlog.end, [&](const Json&) { return !(found = true); });
  return found;
}

bool take_record(Database& database, const ClusterKey& key, const Json& record) {
  try {
    if (record.at("type") != kTrialImported) return apply_record(database, key, record);
    apply_imported_trial(database, key, record);
    return true;
  } catch (const SQLite::Exception& error) {
    // A missing field, or one that is not the JSON it should be. Other errors are the database's own.
    if (error.getErrorCode() != SQLITE_CONSTRAINT && error.getErrorCode() != SQLITE_ERROR) throw;
    throw CorruptData(error.what());
  }
}

// False if it stopped short of a seal, so that later controllers' records must wait.
bool take(Database& database, const Backlog& backlog) {
  const std::int64_t taken =
      read_journal(backlog.file.path, backlog.taken, backlog.end,
                   [&](const Json& record) { return take_record(database, backlog.key, record); });
  note_taken(database, backlog.key, backlog.file.path.filename(), taken);
  return !backlog.file.seal || taken == backlog.end;
}

}  // namespace

bool is_behind(const Database& database, const SweepFolder& folder) {
  if (const auto stamp = folder.import_stamp()) return has_other_import(database, folder.id(), *stamp);
  return !knows(database, folder) ||
         std::ranges::any_of(find_backlogs(database, folder), [](const Backlog& backlog) {
           return went_too_far(backlog) || has_whole_record(backlog);
         });
}

bool catch_up(Database& database, const SweepFolder& folder) {
  if (!is_behind(database, folder)) return false;
  database.transaction([&] {
    const auto stamp = folder.import_stamp();
    auto backlogs = find_backlogs(database, folder);
    if (stamp || std::ranges::any_of(backlogs, went_too_far)) {
      remove_sweep(database, folder.id());
      backlogs = find_backlogs(database, folder);
    }
    if (!knows(database, folder)) add_sweep(database, folder.read_spec());
    if (stamp) note_taken(database, {folder.id(), ""}, "imported", *stamp);
    Strings held_up;
    for (const Backlog& backlog : backlogs) {
      if (!is_one_of(backlog.key.cluster, held_up) && !take(database, backlog))
        held_up.push_back(backlog.key.cluster);
    }
  });
  return true;
}

}  // namespace trawl::store
