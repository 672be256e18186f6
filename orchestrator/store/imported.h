// What the database does for imported sweeps alone.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/trials.h"

namespace trawl::store {

// The record of a trial that came as a row of an export. It is that row, with `trial`, `number` and
// `configuration`, and it replaces whatever is known of the trial.
inline constexpr const char* kTrialImported = "trial_imported";

void apply_imported_trial(Database& database, const ClusterKey& key, Json record);

// The jobs that nothing is known to have ended.
Strings list_open_jobs(const Database& database, const ClusterKey& key);

// By id, for each trial that is shown: when it ended (0 if that is not known), or nothing if it is not over.
using TrialEnds = std::map<std::string, std::optional<double>>;
TrialEnds list_trial_ends(const Database& database, const std::string& sweep);

// A private copy of another store's trawl.db, with this release's schema. Throws if it is newer, damaged or
// not trawl's.
Database copy_foreign_database(const fs::path& file);

}  // namespace trawl::store
