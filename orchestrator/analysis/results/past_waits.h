// Queue waits, as `waits` lists them.
#pragma once

#include <cmath>

#include "orchestrator/store/waits.h"

namespace trawl::analysis {

// The store's own jobs, and the accounting that was imported.
store::Waits known_waits(const store::Database& database, const fs::path& store);

// The jobs of one cluster, GPU type, size, class of walltime, partition and source.
struct WaitSummary {
  std::string cluster;
  std::optional<std::string> partition;
  std::string gpu;
  std::string size;
  std::string walltime;
  std::string source;
  std::int64_t count = 0;
  std::int64_t never_started = 0;
  double first = HUGE_VAL;
  double last = 0;
  // The longest wait of a job that started, and of one that did not.
  std::optional<double> max_s;
  std::optional<double> at_least_s;
  // Unknown if too many never started.
  std::optional<double> median_s;
  std::optional<double> p90_s;
  // For the next such job, from all sources and, where these are few, from the nearest classes too.
  std::optional<double> expected_s;
  std::optional<double> bound_s;
  // Too many jobs have not started to say more than that the bound is no shorter.
  bool bound_is_at_least = false;

  TRAWL_JSON(WaitSummary, cluster, partition, gpu, size, walltime, source, count, never_started, first, last,
             max_s, at_least_s, median_s, p90_s, expected_s, bound_s, bound_is_at_least)
};

// When the scheduler expects that a job would start.
struct ExpectedStart {
  std::string cluster;
  std::string gpu;
  std::string size;
  int nodes = 1;
  int gpu_count = 0;
  double walltime_s = 0;
  std::optional<std::string> partition;
  std::optional<double> wait_s;
  std::optional<std::string> problem;
  std::string source = store::wait_source::kEstimate;

  TRAWL_JSON(ExpectedStart, cluster, gpu, size, nodes, gpu_count, walltime_s, partition, wait_s, problem,
             source)
};

std::vector<WaitSummary> summarise_waits(const store::Waits& waits);

}  // namespace trawl::analysis
