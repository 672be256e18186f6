#include "orchestrator/spec/allocation.h"

#include <fmt/format.h>

#include <cmath>

#include "common/error.h"
#include "common/protocol.h"
#include "common/units.h"

namespace trawl::spec {
namespace {

template <typename T>
std::optional<T> lesser(const std::optional<T>& one, const std::optional<T>& other) {
  return one && other ? std::min(one, other) : one ? one : other;
}

// Where the site hands out a fixed share, a job has all of it whatever its trials need.
Resources granted(const Site& site, const GpuType* type, Resources needs) {
  if (type == nullptr) return needs;
  if (type->cpus && (site.whole_node || is_one_of("cpus", site.omit))) {
    const int cpus = *type->cpus * type->count;
    if (needs.cpus > cpus)
      throw BadInput(
          fmt::format("a job with {} has {} CPUs on {}, not {}", type->name, cpus, site.name, needs.cpus));
    needs.cpus = cpus;
  }
  if (type->mem && (site.whole_node || is_one_of("mem", site.omit))) {
    const std::int64_t mem = *type->mem * type->count;
    if (needs.mem > mem) {
      throw BadInput(fmt::format("a job with {} has {} on {}, not {}", type->name, format_bytes(mem),
                                 site.name, format_bytes(*needs.mem)));
    }
    needs.mem = mem;
  }
  return needs;
}

std::optional<std::string> objection(const Partition& rule, const Allocation& job) {
  const Resources& resources = job.resources;
  if (!rule.gpus.empty() && !is_one_of(job.gpu, rule.gpus)) return "is not for " + job.gpu;
  if (rule.max_cpus && resources.cpus > *rule.max_cpus) return fmt::format("allows {} CPUs", *rule.max_cpus);
  if (rule.max_mem && resources.mem > rule.max_mem) return "allows " + format_bytes(*rule.max_mem);
  if (resources.time && rule.min_time > resources.time)
    return "needs a time of " + format_duration(*rule.min_time);
  return std::nullopt;
}

Partition choose_partition(const Site& site, const std::string& pinned, const Allocation& job,
                           double wanted_time) {
  std::vector<Partition> rules = site.partitions;
  std::erase_if(rules, [&](const Partition& rule) { return !pinned.empty() && rule.name != pinned; });
  if (rules.empty()) return {pinned};
  Strings objections;
  std::erase_if(rules, [&](const Partition& rule) {
    const auto reason = objection(rule, job);
    if (reason) objections.push_back(fmt::format("'{}' {}", rule.name, *reason));
    return reason.has_value();
  });
  if (rules.empty())
    throw BadInput(fmt::format("no partition of {} suits the job: {}", site.name, join(objections, "; ")));
  return std::ranges::max(rules, {}, [&](const Partition& rule) {
    return std::min(wanted_time, rule.max_time.value_or(HUGE_VAL));
  });
}

}  // namespace

Strings named_gpus(const Site& site, const Strings& list) {
  Strings gpus;
  const auto add = [&](const std::string& name) {
    if (!is_one_of(name, gpus)) gpus.push_back(name);
  };
  for (const auto& name : list) {
    if (name == protocol::kNoGpu || (name == kAllGpus && site.gpus.empty())) add(protocol::kNoGpu);
    for (const GpuType& type : site.gpus) {
      if (name == type.name || (name == kAllGpus && !type.restricted)) add(type.name);
    }
  }
  return gpus;
}

Settings starting_settings(const Cluster& cluster, const std::string& gpu) {
  Settings settings = cluster.site.settings;
  if (const GpuType* type = cluster.site.find_gpu(gpu)) {
    if (type->cpus && settings[kCpus] > *type->cpus) settings[kCpus] = *type->cpus;
    if (type->mem && settings.value(kMem, std::int64_t{0}) > *type->mem) settings[kMem] = *type->mem;
  }
  settings.update(cluster.settings);
  return settings;
}

std::vector<Json> values_in_stage(const Stage& stage, Settings settings, const std::string& name) {
  for (const Axis& axis : stage.space.axes) {
    const auto column = std::ranges::find(axis.names, name) - axis.names.begin();
    if (column == std::ssize(axis.names)) continue;
    std::vector<Json> values;
    for (const Json& row : axis.rows) values.push_back(row[column]);
    return values;
  }
  settings.update(stage.fixed);
  return {settings.value(name, Json())};
}

Resources largest_needs(const Cluster& cluster, const Stage& stage, const std::string& gpu) {
  const auto values = [&](const std::string& name) {
    return values_in_stage(stage, starting_settings(cluster, gpu), name);
  };
  return Json{{"cpus", std::ranges::max(values(kCpus))},
              {"mem", std::ranges::max(values(kMem))},
              {"time", std::ranges::min(values(kTime))}};
}

double shortest_job(const Site& site, const Allocation& allocation) {
  return std::max(walltime_unit(site), allocation.min_time);
}

double walltime_unit(const Site& site) { return site.scheduler == kSlurmScheduler ? kMinute : 1; }

std::string allocated_gpu(const Site& site, const std::string& gpu) {
  return site.find_gpu(gpu) == nullptr && !site.cpu_on.empty() ? site.cpu_on : gpu;
}

Allocation allocate(const Site& site, const std::string& gpu, const Resources& needs, double wanted_time) {
  Allocation job{allocated_gpu(site, gpu)};
  const GpuType* type = site.find_gpu(job.gpu);
  job.gpu_count = type == nullptr ? 0 : type->count;
  job.resources = granted(site, type, needs);
  if (needs.time && site.min_time > needs.time) {
    throw BadInput(fmt::format("the shortest job on {} is {}; raise resources.time", site.name,
                               format_duration(*site.min_time)));
  }
  const std::string& pinned = type != nullptr && !type->partition.empty() ? type->partition : site.partition;
  const auto longest = lesser(needs.time, site.max_time);
  const Partition rule =
      choose_partition(site, pinned, job, std::min(wanted_time, longest.value_or(HUGE_VAL)));
  job.partition = rule.name;
  job.qos = site.qos.empty() ? rule.qos : site.qos;
  job.min_time = std::max(rule.min_time, site.min_time).value_or(0);
  job.max_time = lesser(longest, rule.max_time);
  return job;
}

std::optional<int> partition_job_cap(const Site& site, const std::string& partition, const std::string& qos) {
  const auto rule = std::ranges::find_if(site.partitions, [&](const Partition& one) {
    return one.name == partition && (one.qos == qos || one.qos.empty());
  });
  return rule == site.partitions.end() ? std::nullopt : rule->max_jobs;
}

}  // namespace trawl::spec
