// What the report's script draws. The shape is private to templates/report.
#pragma once

#include "orchestrator/analysis/results/status.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/waits.h"

namespace trawl::analysis {

Json report_data(const store::Database& database, const spec::Sweep& sweep, const SweepStatus& status,
                 const store::Waits& waits);

}  // namespace trawl::analysis
