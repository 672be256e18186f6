// What the report's script draws. The shape is private to templates/report.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/waits.h"

namespace trawl::analysis {

// `status` is from sweep_status(), and `waits` from known_waits().
Json report_data(const store::Database& database, const spec::Sweep& sweep, const Json& status,
                 const store::Waits& waits);

}  // namespace trawl::analysis
