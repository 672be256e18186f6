// How each journal record changes the database.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/database.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::store {

void add_sweep(Database& database, const spec::Sweep& sweep);
void remove_sweep(Database& database, const std::string& id);

// False, with nothing changed, if the record is about a job or trial that the database does not know yet.
// A controller's records must come in order. A runner's give the same result before or after them.
bool apply_record(Database& database, const ClusterKey& key, Json record);

}  // namespace trawl::store
