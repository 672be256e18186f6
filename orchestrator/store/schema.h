// The database's tables and views, and how an older one is brought up to date.
#pragma once

#include "common/text/text.h"
#include "orchestrator/store/database.h"

namespace trawl::store {

// The script at index n takes a database from version n to n + 1. A released one is never edited.
const Strings& migrations();

// False if it needs migrating. Throws Failure if it is from a newer release.
bool has_current_schema(const Database& database, const Strings& steps = migrations());
// Runs the missing steps, all or none.
void migrate(Database& database, const Strings& steps = migrations());

}  // namespace trawl::store
