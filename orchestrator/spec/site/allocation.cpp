#include "orchestrator/spec/site/allocation.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "common/error.h"
#include "common/protocol.h"
#include "common/text/units.h"
#include "orchestrator/spec/site/slices.h"

namespace trawl::spec {
namespace {

// A sampled stage can be of any size. What is not looked at now is checked when its trials are planned.
constexpr std::size_t kMostCombinations = 10'000;

template <typename T>
std::optional<T> lesser(const std::optional<T>& one, const std::optional<T>& other) {
  return one && other ? std::min(one, other) : one ? one : other;
}

// Where the site hands out a fixed share, a job has all of it whatever its trials need.
Resources granted(const Site& site, const GpuType* type, Resources needs) {
  if (type == nullptr) return needs;
  if (type->cpus && (site.whole_node || is_one_of("cpus", site.omit))) {
    const int cpus = *type->cpus * needs.gpus_per_node;
    if (needs.cpus_per_node() > cpus)
      throw BadInput(fmt::format("a job with {} has {} CPUs on {}, not {}", type->name, cpus, site.name,
                                 needs.cpus_per_node()));
    needs.cpus = cpus / needs.ranks_per_node;
  }
  if (type->mem && (site.whole_node || is_one_of("mem", site.omit))) {
    const std::int64_t mem = *type->mem * needs.gpus_per_node;
    if (needs.mem_per_node() > mem) {
      throw BadInput(fmt::format("a job with {} has {} on {}, not {}", type->name, format_bytes(mem),
                                 site.name, format_bytes(needs.mem_per_node().value_or(0))));
    }
    needs.mem = mem / needs.ranks_per_node;
  }
  return needs;
}

std::optional<std::string> error(const Partition& rule, const Allocation& job) {
  const Resources& resources = job.resources;
  if (!rule.gpus.empty() && !is_one_of(job.gpu, rule.gpus)) return "is not for " + job.gpu;
  if (rule.max_nodes && resources.nodes > *rule.max_nodes)
    return "allows " + counted(*rule.max_nodes, "node");
  if (rule.min_nodes && resources.nodes < *rule.min_nodes) return "needs " + counted(*rule.min_nodes, "node");
  if (rule.min_gpus && job.gpu_count < *rule.min_gpus) return "needs " + counted(*rule.min_gpus, "GPU");
  if (rule.max_gpus && job.gpu_count > *rule.max_gpus) return "allows " + counted(*rule.max_gpus, "GPU");
  const Cost whole = cost_of({.resources = resources});
  if (rule.max_cpus && whole.cpus > *rule.max_cpus) return fmt::format("allows {} CPUs", *rule.max_cpus);
  if (rule.max_mem && whole.mem > rule.max_mem) return "allows " + format_bytes(*rule.max_mem);
  if (resources.time && rule.min_time > resources.time)
    return "needs a time of " + format_duration(*rule.min_time);
  return std::nullopt;
}

int held_gpus_per_node(const Site& site, const std::string& gpu, const Resources& needs) {
  const GpuType* type = site.find_gpu(allocated_gpu(site, gpu));
  if (type == nullptr) return 0;
  const int least = std::max(type->count, needs.gpus_per_node);
  const auto size = std::ranges::lower_bound(type->sizes, least);
  if (size == type->sizes.end()) return least;
  return needs.nodes > 1 ? type->sizes.back() : *size;
}

void check_shape(const Site& site, const std::string& gpu, const Resources& needs) {
  if (needs.ranks() > kMostRanks)
    throw BadInput(fmt::format("it has {} ranks, above the limit of {}", needs.ranks(), kMostRanks));
  if (site.is_local() && needs.nodes > 1) {
    throw BadInput(
        fmt::format("{} is one machine, not {} nodes; use ranks_per_node or gpus_per_node, or a cluster",
                    site.name, needs.nodes));
  }
  if (site.max_nodes && needs.nodes > *site.max_nodes)
    throw BadInput(
        fmt::format("{} allows {}, not {}", site.name, counted(*site.max_nodes, "node"), needs.nodes));
  if (const auto reason = too_many_gpus(site, gpu, needs)) throw BadInput(*reason);
}

Partition choose_partition(const Site& site, const std::string& pinned, const Allocation& job,
                           double wanted_time) {
  std::vector<Partition> rules = site.partitions;
  std::erase_if(rules, [&](const Partition& rule) { return !pinned.empty() && rule.name != pinned; });
  if (rules.empty()) return {pinned};
  Strings errors;
  std::erase_if(rules, [&](const Partition& rule) {
    const auto reason = error(rule, job);
    if (reason) errors.push_back(fmt::format("'{}' {}", rule.name, *reason));
    return reason.has_value();
  });
  if (rules.empty())
    throw BadInput(fmt::format("no partition of {} suits the job: {}", site.name, join(errors, "; ")));
  return std::ranges::max(rules, {}, [&](const Partition& rule) {
    return std::min(wanted_time, rule.max_time.value_or(HUGE_VAL));
  });
}

std::optional<int> most_gpus_on_a_node(const Site& site, const GpuType& type) {
  if (type.per_node) return type.per_node;
  if (!type.sizes.empty()) return type.sizes.back();
  if (!type.device.empty()) return static_cast<int>(split(type.device, ',').size());
  return site.whole_node && type.count > 1 ? std::optional(type.count) : std::nullopt;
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
  overlay_settings(settings, cluster.settings);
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

void overlay_settings(Settings& settings, const Settings& later) {
  if (later.contains(kBatchSize)) settings.erase(kGlobalBatchSize);
  settings.update(later);
}

std::vector<Settings> combinations_in_stage(const Cluster& cluster, const Stage& stage,
                                            const std::string& gpu, const Strings& names) {
  Settings fixed = starting_settings(cluster, gpu);
  overlay_settings(fixed, stage.fixed);
  fixed["gpu"] = gpu;
  Space part{.exclusions = stage.space.exclusions};
  std::ranges::copy_if(stage.space.axes, std::back_inserter(part.axes), [&](const Axis& axis) {
    return std::ranges::find_first_of(axis.names, names) != axis.names.end();
  });
  // An exclusion that names another axis leaves some of that axis's values standing.
  for (const auto& name : stage.space.names()) {
    if (!is_one_of(name, part.names())) overlay_settings(fixed, {{name, nullptr}});
  }
  std::vector<Settings> combinations;
  Point point(part.axes.size());
  std::size_t looked_at = 0;
  do {
    const Settings swept = part.settings_at(point);
    if (!part.excludes(swept, fixed))
      overlay_settings(combinations.emplace_back(with_prefix(fixed, "")), swept);
  } while (part.advance(point) && ++looked_at < kMostCombinations);
  return combinations;
}

std::vector<Resources> needs_by_shape(const Cluster& cluster, const Stage& stage, const std::string& gpu) {
  std::set<Resources> shapes;
  for (Settings settings : combinations_in_stage(cluster, stage, gpu, kShapeSettings)) {
    for (const auto& name : {kCpus, kMem, kTime}) {
      if (settings.contains(name) || !is_one_of(name, stage.space.names())) continue;
      const std::vector<Json> values = values_in_stage(stage, Settings::object(), name);
      settings[name] = name == kTime ? std::ranges::min(values) : std::ranges::max(values);
    }
    shapes.insert(resources_in(settings, gpu));
  }
  std::vector<Resources> needs(shapes.begin(), shapes.end());
  std::ranges::stable_sort(needs, {}, [](const Resources& one) { return one.cpus * one.ranks(); });
  return needs;
}

Resources largest_needs(const Cluster& cluster, const Stage& stage, const std::string& gpu) {
  const std::vector<Resources> needs = needs_by_shape(cluster, stage, gpu);
  return needs.empty() ? resources_in(starting_settings(cluster, gpu), gpu) : needs.back();
}

double shortest_job(const Site& site, const Allocation& allocation) {
  return std::max(site.traits().walltime_unit, allocation.min_time);
}

std::string allocated_gpu(const Site& site, const std::string& gpu) {
  return site.find_gpu(gpu) == nullptr && !site.cpu_on.empty() ? site.cpu_on : gpu;
}

Resources job_shape(const Site& site, const std::string& gpu, const Resources& needs) {
  return {.nodes = needs.nodes,
          .gpus_per_node = held_gpus_per_node(site, gpu, needs),
          .ranks_per_node = site.whole_node || site.is_local() ? 1 : needs.ranks_per_node};
}

bool fits_in(const Site& site, const std::string& gpu, const Resources& needs, const Resources& job) {
  return job_shape(site, gpu, job) == job_shape(site, gpu, needs) &&
         job.ranks_per_node >= needs.ranks_per_node && job.cpus_per_node() >= needs.cpus_per_node() &&
         job.mem_per_node() >= needs.mem_per_node();
}

std::optional<std::string> too_many_gpus(const Site& site, const std::string& gpu, const Resources& needs) {
  const GpuType* type = site.find_gpu(gpu);
  if (type == nullptr || needs.gpus() <= 1) return std::nullopt;
  if (is_mig_slice(*type)) return fmt::format("{} is a MIG slice, and slices cannot work together", gpu);
  const auto most = most_gpus_on_a_node(site, *type);
  if (!most || needs.gpus_per_node <= *most) return std::nullopt;
  return fmt::format("a node of {} has {} {}, fewer than a gpus_per_node of {}", site.name, *most, gpu,
                     needs.gpus_per_node);
}

Allocation allocate(const Site& site, const std::string& gpu, const Resources& needs, double wanted_time) {
  Allocation job{allocated_gpu(site, gpu)};
  const GpuType* type = site.find_gpu(job.gpu);
  check_shape(site, gpu, needs);
  job.resources = needs;
  job.resources.gpus_per_node = held_gpus_per_node(site, gpu, needs);
  job.resources = granted(site, type, job.resources);
  job.gpu_count = job.resources.gpus();
  if (needs.time && site.min_time > needs.time) {
    throw BadInput(fmt::format("the shortest job on {} is {}; raise resources.time", site.name,
                               format_duration(*site.min_time)));
  }
  const Placement placement = site.placement_of(job.gpu);
  const std::string& usual = type != nullptr && !type->partition.empty() ? type->partition : site.partition;
  const std::string& pinned = placement.partition.empty() ? usual : placement.partition;
  const auto longest = lesser(needs.time, site.max_time);
  const Partition rule =
      choose_partition(site, pinned, job, std::min(wanted_time, longest.value_or(HUGE_VAL)));
  job.partition = rule.name;
  job.qos = site.qos.empty() ? rule.qos : site.qos;
  if (!placement.qos.empty()) job.qos = placement.qos;
  job.min_time = std::max(rule.min_time, site.min_time).value_or(0);
  job.max_time = lesser(longest, rule.max_time);
  return job;
}

bool selects_gpus(const Site& site, const std::string& partition) {
  return std::ranges::any_of(
      site.partitions, [&](const Partition& rule) { return rule.name == partition && rule.selects_gpus; });
}

std::optional<int> partition_job_cap(const Site& site, const std::string& partition, const std::string& qos) {
  const auto rule = std::ranges::find_if(site.partitions, [&](const Partition& one) {
    return one.name == partition && (one.qos == qos || one.qos.empty());
  });
  return rule == site.partitions.end() ? std::nullopt : rule->max_jobs;
}

bool is_mig_slice(const GpuType& type) {
  return type.name.starts_with("mig") || share_of_card(type.name) || share_of_card(type.gres);
}

}  // namespace trawl::spec
