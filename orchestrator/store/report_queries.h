// What the report asks of the database.
#pragma once

#include "orchestrator/store/queries.h"

namespace trawl::store {

// At most `most` trials, in the order in which a page that cannot hold them all should take them: the fastest
// few of each cluster, stage and GPU type, then the rest evenly mixed.
Strings list_trials_by_interest(const Database& database, const std::string& sweep, int most);

// A trial's telemetry, with the mean utilisation and power of its GPUs and the memory of the fullest.
Rows list_usage_points(const Database& database, const std::string& trial);

// At most `most` of a trial's ranks: the stragglers, then those that compute longest.
Rows list_slowest_ranks(const Database& database, const std::string& trial, int most);
// Each of a trial's collectives, with the totals of an average rank. The costliest is first.
Rows list_collective_totals(const Database& database, const std::string& trial);

// Each attempt of each job that was sent, oldest first, with its times and how it ended.
Rows list_allocations(const Database& database, const std::string& sweep);
// When an attempt worked on each stage, and how many trials it started there.
Rows list_stage_spans(const Database& database, const Row& allocation);

}  // namespace trawl::store
