// Reading and checking what is to be imported: another store, its database alone, or a JSON export. Nothing
// of it is changed.
#pragma once

#include "orchestrator/store/sweep_folder.h"
#include "orchestrator/store/trials.h"

namespace trawl::importing {

// The whole records of a journal, all about its own sweep.
struct CheckedJournal {
  fs::path path;
  std::int64_t length = 0;
  bool sealed = false;
  // Of its last record.
  double time = 0;
};

// One sweep. Its id, and the names of its clusters, trials and jobs, are safe as names of files.
struct FoundSweep {
  std::string id;
  std::string name;
  // Nothing if all that is known of it is rows.
  std::optional<spec::Sweep> spec;
  // By cluster, then by file name.
  std::map<std::string, std::map<std::string, CheckedJournal>> journals;
  // Those that came as rows of an export.
  std::vector<store::Trial> rows;
};

// What stands for the scheduler of a cluster that only rows tell of.
inline constexpr const char* kUnknownScheduler = "unknown";

// All of its sweeps, or those with that name or id. Throws BadInput.
std::vector<FoundSweep> read_source(const fs::path& path, const std::optional<std::string>& only);
FoundSweep read_sweep_folder(const store::SweepFolder& folder);

}  // namespace trawl::importing
