// The folder that holds sweeps, their programs and trawl.db.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/sweep_folder.h"

namespace trawl::store {

class Store {
 public:
  explicit Store(const fs::path& folder) : folder_(fs::weakly_canonical(fs::absolute(folder))) {}
  // `chosen`, else $TRAWL_STORE, else the nearest .trawl in this folder or above, else ./.trawl.
  static Store locate(const std::optional<std::string>& chosen);

  const fs::path& folder() const { return folder_; }
  // Throws Failure if it may not be read.
  bool exists() const;
  // Whether other hosts may use it too. Then file locks cannot be trusted, and new files can show up late.
  bool is_shared() const;
  SweepFolder sweep(const std::string& id) const { return SweepFolder(folder_ / "sweeps" / id); }
  // The same, to be run or steered. Throws BadInput if it was imported.
  SweepFolder own_sweep(const std::string& id) const;

  // Private to the user, if it is new. Throws if it is another user's, or a newer release's.
  void create() const;
  // Keeps a copy of a program, so that rebuilding it never changes a queued job. Returns its path in the
  // store.
  std::string keep_program(const fs::path& program) const;
  // The same for the Python reporter, as a folder for PYTHONPATH.
  std::string keep_reporter() const;
  SweepFolder add(const spec::Sweep& sweep) const;

  // trawl.db, level with the journals of `also` and of every sweep that has not finished.
  Database open_database(const Strings& also = {}, double patience = 60) const;

  // Replaces trawl.db with one made from the journals alone. Returns the number of sweeps.
  std::size_t rebuild_database() const;

 private:
  std::vector<SweepFolder> sweeps_to_check(const Database& database, const Strings& also) const;
  Database open_without_locks(const Strings& also) const;

  fs::path folder_;
};

// Throws Failure if there is such a file and a newer release wrote it. Changes nothing.
void refuse_newer_database(const fs::path& file);

// Gives it an id, and the time. Throws BadInput for a sweep that was imported.
void stamp_submission(spec::Sweep& sweep);

// A database of one sweep that no other process can lock or change.
Database private_database(const SweepFolder& folder);

// Writes the Python reporter into a folder under `parent`, unless it is there, and returns that folder.
fs::path unpack_reporter(const fs::path& parent);

}  // namespace trawl::store
