// Queue waits: those of the store's own jobs, and those imported from a scheduler's accounting.
#pragma once

#include "common/json.h"
#include "common/os/files.h"

namespace trawl::store {

class Database;

namespace wait_source {
inline constexpr const char* kOwnJobs = "trawl";
inline constexpr const char* kAccounting = "accounting";
inline constexpr const char* kEstimate = "estimate";
// Of a listed class that has no jobs of its own.
inline constexpr const char* kPooled = "pooled";
}  // namespace wait_source

// The type of an imported job that asked for no type, or for one that the site file lacks.
inline constexpr const char* kAnyGpu = "any";

// Ends the recorded reason of an attempt from the time that a limit of the user's own is seen to hold it
// back.
inline constexpr const char* kOwnLimitMark = "(delayed by your own limits)";

// Of one attempt of one job. The field names are a stored format, and say nothing of whose job it was.
struct Wait {
  std::string cluster;
  std::string source = wait_source::kAccounting;
  std::string job_id;
  std::string partition;
  std::string gpu;
  int gpu_count = 0;
  int nodes = 1;
  std::optional<double> walltime_s;
  double eligible = 0;
  // If it has not started, its wait was at least this.
  double seconds = 0;
  bool started = true;
  std::optional<double> run_s;
  bool preempted = false;
  // A limit on its user or account held it back, so its wait says nothing about the queue.
  bool own_limit = false;
  // For the store's own jobs.
  std::string sweep;
  std::optional<double> staging_s;

  TRAWL_JSON(Wait, cluster, source, job_id, partition, gpu, gpu_count, nodes, walltime_s, eligible, seconds,
             started, run_s, preempted, own_limit)
};
using Waits = std::vector<Wait>;

// Of one sweep, or of all. A job that is still queued has waited until `now`.
Waits load_own_waits(const Database& database, const std::optional<std::string>& sweep, double now);

fs::path imported_waits_file(const fs::path& store, const std::string& cluster);
// Of one cluster, or of all. Throws Failure for a file that is damaged or from a newer release.
Waits read_imported_waits(const fs::path& store, const std::optional<std::string>& cluster);
void write_imported_waits(const fs::path& store, const std::string& cluster, const Waits& waits);

// Accounting also lists the store's own jobs, which count once.
Waits combine_waits(Waits own, const Waits& imported);

}  // namespace trawl::store
