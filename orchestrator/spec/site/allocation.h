// A site's rules, applied: what a job must ask for to hold a trial.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::spec {

struct Allocation {
  // The type that the job holds, which for a trial with no GPU need not be "cpu".
  std::string gpu;
  // On all of its nodes.
  int gpu_count = 0;
  Resources resources;
  std::string partition;
  std::string qos;
  double min_time = 0;
  std::optional<double> max_time;
};

// The types that a stage's list names outright, each once. `recommended`, and types that the site lacks, add
// none.
Strings named_gpus(const Site& site, const Strings& list);

// The site's defaults for a trial on that type, then the sweep's own values.
Settings starting_settings(const Cluster& cluster, const std::string& gpu);

// Every value that the stage itself can give the setting.
std::vector<Json> values_in_stage(const Stage& stage, Settings settings, const std::string& name);
// Lays later settings over earlier ones. Of batch_size and global_batch_size, the later stands.
void overlay_settings(Settings& settings, const Settings& later);
// Each combination of the named settings that the stage itself tries on that type, on top of its other
// settings.
std::vector<Settings> combinations_in_stage(const Cluster& cluster, const Stage& stage,
                                            const std::string& gpu, const Strings& names);
// For each count of nodes, GPUs and ranks: the most CPUs and memory, and the least time, that the stage
// itself can ask for. The one with the most CPUs in all is last.
std::vector<Resources> needs_by_shape(const Cluster& cluster, const Stage& stage, const std::string& gpu);
Resources largest_needs(const Cluster& cluster, const Stage& stage, const std::string& gpu);

double shortest_job(const Site& site, const Allocation& allocation);

// The type that a job holds to run trials on `gpu`.
std::string allocated_gpu(const Site& site, const std::string& gpu);

// Equal for trials that can share a job, however many CPUs they need. It has the GPUs that the job holds,
// which may be more than they use. A trial never runs in a job of more nodes or GPUs, whose wait would not be
// its own.
Resources job_shape(const Site& site, const std::string& gpu, const Resources& needs);
bool fits_in(const Site& site, const std::string& gpu, const Resources& needs, const Resources& job);

// Why a trial cannot have that many GPUs of that type, if it cannot.
std::optional<std::string> too_many_gpus(const Site& site, const std::string& gpu, const Resources& needs);

// In the first partition that suits the job and allows `wanted_time`, else in the one that allows the
// longest. Throws BadInput, with the rule that stands in the way.
Allocation allocate(const Site& site, const std::string& gpu, const Resources& needs, double wanted_time);

// Whether a select statement counts GPUs, and not nodes, in that queue.
bool selects_gpus(const Site& site, const std::string& partition);

// The most jobs that may be with the scheduler in that partition.
std::optional<int> partition_job_cap(const Site& site, const std::string& partition, const std::string& qos);

// As in "a100_1g.5gb" and "mig_10gb".
bool is_mig_slice(const GpuType& type);

}  // namespace trawl::spec
