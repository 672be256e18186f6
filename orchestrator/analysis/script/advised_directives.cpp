#include "orchestrator/analysis/script/advised_directives.h"

#include "common/error.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::analysis {
namespace {

// Nothing if no partition suits.
std::optional<spec::Allocation> allocation_on(const spec::Site& site, const std::string& gpu, Resources needs,
                                              double time) {
  needs.time.reset();
  try {
    return spec::allocate(site, gpu, needs, time);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

void choose_queue(const spec::Cluster& cluster, const Request& request, bool is_same_gpu,
                  scheduler::JobRequest& wanted) {
  const spec::Site& site = cluster.site;
  const double time = wanted.time.value_or(0);
  auto job = allocation_on(site, request.gpu, request.resources, time);
  if (!job || job->max_time.value_or(time) < time) {
    // The job has outgrown the user's partition.
    spec::Site unpinned = site;
    unpinned.placements.clear();
    const auto other = allocation_on(unpinned, request.gpu, request.resources, time);
    if (!other || (job && other->max_time.value_or(time) < time)) return;
    job = other;
  } else if (is_same_gpu) {
    return;
  }
  if (wanted.partition.empty()) {
    // The scheduler's default has served the user so far.
    const auto start = allocation_on(site, cluster.starting_gpu, request.resources, time);
    if (is_same_gpu || (start && start->partition == job->partition)) return;
  }
  if (job->partition == wanted.partition) return;
  wanted.partition = job->partition;
  wanted.qos = job->qos;
}

void choose_gpu_type(const spec::Site& site, const spec::GpuType* type, scheduler::JobRequest& wanted) {
  wanted.gpu_type = type != nullptr ? type->gres : "";
  wanted.constraint = type != nullptr ? type->constraint : "";
  wanted.node_directives.clear();
  std::erase_if(wanted.select,
                [&](const std::string& part) { return !is_one_of(part, split(site.select, ':')); });
  if (type != nullptr && !type->select.empty())
    std::ranges::copy(split(type->select, ':'), std::back_inserter(wanted.select));
}

}  // namespace

AdvisedDirectives advise_directives(const spec::Cluster& cluster, const Request& request,
                                    const std::string& text) {
  const spec::Site& site = cluster.site;
  const scheduler::ScriptSyntax& syntax = *site.traits().script;
  const scheduler::SubmittedScript script{
      cluster.script->path, text.starts_with("#!") ? text : "#!/bin/bash\n" + text, cluster.script->options};
  scheduler::JobRequest wanted = syntax.read(script);
  const Resources& resources = request.resources;
  const std::string gpu = spec::allocated_gpu(site, request.gpu);
  const bool is_same_gpu =
      gpu == spec::allocated_gpu(site, cluster.starting_gpu) && !cluster.starting_gpu.empty();
  if (!is_same_gpu) choose_gpu_type(site, site.find_gpu(gpu), wanted);
  if (resources.time > 0) wanted.time = resources.time;
  choose_queue(cluster, request, is_same_gpu, wanted);

  const int gpus = spec::job_shape(site, request.gpu, resources).gpus_per_node;
  wanted.nodes = gpus > 0 && spec::selects_gpus(site, wanted.partition) ? gpus : resources.nodes;
  wanted.tasks_per_node = resources.ranks_per_node;
  wanted.gpu_request = site.gpu_request;
  if (!is_one_of("gpus", site.omit)) wanted.gpus_per_node = gpus;
  if (!site.whole_node && !is_one_of("cpus", site.omit)) wanted.cpus = resources.cpus;
  if (!site.whole_node && !is_one_of("mem", site.omit) && resources.mem)
    wanted.mem_per_node = resources.mem_per_node();
  return {syntax.rewrite(script, wanted), wanted.other_options};
}

}  // namespace trawl::analysis
