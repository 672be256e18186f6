#pragma once

#include "orchestrator/store/queries.h"

namespace trawl::analysis {

// From rows of the `waits` view, one object for each cluster and GPU type: `count`, `median_s`, `p90_s` and
// `max_s` of the waits that ended in a start, and `never_started` for the rest, with the longest of
// those as `at_least_s`. An allocation counts once.
std::vector<Json> summarise_waits(const store::Rows& waits);

}  // namespace trawl::analysis
