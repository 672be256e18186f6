// What the report's script draws. The shape is private to templates/report.
#pragma once

#include "orchestrator/spec/sweep.h"
#include "orchestrator/store/database.h"

namespace trawl::analysis {

// From the results of sweep_status() and advise().
Json report_data(const store::Database& database, const spec::Sweep& sweep, const Json& status,
                 const Json& advice);

}  // namespace trawl::analysis
