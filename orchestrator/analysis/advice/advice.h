// What to request tomorrow, why, and how sure that is. docs/advice.md gives the rules and the JSON.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/database.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/waits.h"

namespace trawl::analysis {

// For the job that `sweep.work` describes.
Json advise(const store::Database& database, const spec::Sweep& sweep, const store::Waits& waits);

// By cluster: the job that each of the choices would ask for.
std::map<std::string, std::vector<store::JobPlanned>> jobs_under_advice(const store::Database& database,
                                                                        const spec::Sweep& sweep,
                                                                        const store::Waits& waits);

}  // namespace trawl::analysis
