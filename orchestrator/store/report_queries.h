// What the report asks of the database.
#pragma once

#include "orchestrator/store/queries.h"

namespace trawl::store {

// Objects by column, which the page gets as they are.
using Rows = std::vector<Json>;

// At most `most` trials, in the order in which a page that cannot hold them all should take them: the fastest
// few of each cluster, stage and GPU type, then the rest evenly mixed.
Strings list_trials_by_interest(const Database& database, const std::string& sweep, int most);

// A trial's telemetry, with the mean utilisation and power of its GPUs and the memory of the fullest.
Rows list_usage_points(const Database& database, const std::string& trial);

// At most `most` of a trial's ranks: the stragglers, then those that compute longest.
Rows list_slowest_ranks(const Database& database, const std::string& trial, int most);
// Each of a trial's collectives, with the totals of an average rank. The costliest is first.
Rows list_collective_totals(const Database& database, const std::string& trial);

// When an attempt worked on one stage, and how many trials it started there.
struct StageSpan {
  int stage = 0;
  double started = 0;
  double ended = 0;
  std::int64_t trials = 0;

  TRAWL_JSON(StageSpan, stage, started, ended, trials)
};

// One attempt of a job that was sent.
struct Allocation : JobSummary {
  std::string cluster;
  int gpu_count = 0;
  int nodes = 1;
  // Left for the caller to fill in.
  std::vector<StageSpan> spans;

  TRAWL_JSON(Allocation, job, cluster, gpu, job_id, attempt, node, partition, gpu_count, nodes, submitted,
             eligible, started, ended, wait_s, staging_s, state, spans)
};

// The oldest first.
std::vector<Allocation> list_allocations(const Database& database, const std::string& sweep);

std::vector<StageSpan> list_stage_spans(const Database& database, const Allocation& allocation);

}  // namespace trawl::store
