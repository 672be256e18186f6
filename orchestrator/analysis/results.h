// Trials in the shape that `export --format json` and `best --json` print.
#pragma once

#include "orchestrator/spec/sweep.h"
#include "orchestrator/store/queries.h"

namespace trawl::analysis {

// From a row of store::each_result.
Json public_result(store::Row row);

// The best configuration for each cluster and GPU type, in one mode: `train` if there is any. Each row also
// has `chosen` (the swept values), `repeats`, `ties`, `objective`, `untried`, `retried`, `recommended` and
// `provisional`.
std::vector<Json> best_results(const store::Database& database, const spec::Sweep& sweep);

}  // namespace trawl::analysis
