#include "orchestrator/scheduler/job_script.h"

#include <fmt/format.h>

#include "common/text/units.h"
#include "orchestrator/scheduler/job_setup.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::scheduler {
namespace {

void describe_gpu(const spec::Cluster& cluster, const spec::GpuType& gpu, const Resources& resources,
                  spec::JobVariables& variables) {
  const spec::Site& site = cluster.site;
  variables.gpu = gpu.name;
  variables.constraint = gpu.constraint;
  variables.device = gpu.device;
  if (is_one_of("gpus", site.omit)) return;
  const std::string type = gpu.gres.empty() ? "" : gpu.gres + ":";
  const std::string request = type + std::to_string(resources.gpus_per_node);
  variables.gres = "gpu:" + request;
  // A count for the job may be spread unevenly, and ranks that see only their own GPU break NCCL.
  const bool is_by_node = resources.ranks() > 1 && site.gpu_request != "gres";
  variables.gpu_option = fmt::format("--{}={}", is_by_node ? "gpus-per-node" : site.gpu_request,
                                     site.gpu_request == "gres" ? variables.gres : request);
  // A job script that gives each task its own GPUs counts on that.
  if (cluster.script && site.gpu_request == "gpus-per-task" &&
      resources.gpus_per_node % resources.ranks_per_node == 0)
    variables.gpu_option =
        fmt::format("--gpus-per-task={}{}", type, resources.gpus_per_node / resources.ranks_per_node);
}

std::string select_statement(const spec::Site& site, const spec::GpuType* gpu, const store::JobPlanned& job,
                             const spec::JobVariables& variables) {
  const Resources& resources = job.resources;
  const bool counts_gpus = job.gpu_count > 0 && spec::selects_gpus(site, job.partition);
  Strings parts = {std::to_string(counts_gpus ? job.gpu_count : resources.nodes), site.select};
  if (!variables.cpus.empty()) parts.push_back(fmt::format("ncpus={}", resources.cpus_per_node()));
  // An MPI that asks PBS starts no more ranks on a node than this.
  if (!variables.cpus.empty() && resources.ranks_per_node > 1)
    parts.push_back("mpiprocs=" + variables.ranks_per_node);
  if (!variables.gres.empty()) parts.push_back(fmt::format("ngpus={}", resources.gpus_per_node));
  if (!variables.mem_mb.empty()) parts.push_back(fmt::format("mem={}mb", variables.mem_mb));
  if (gpu != nullptr) parts.push_back(gpu->select);
  parts.push_back(site.placement_of(job.gpu).select);
  std::erase(parts, "");
  return join(parts, ":");
}

}  // namespace

std::string render_job_script(const spec::Sweep& sweep, const spec::Cluster& cluster,
                              const store::JobPlanned& job, const JobFolder& folder,
                              const std::string& command_line) {
  const spec::Site& site = cluster.site;
  spec::JobVariables variables;
  variables.job_name = job.job;
  variables.job_dir = folder.path();
  variables.log = folder.job_log();
  variables.account = job.gpu_count == 0 && !site.cpu_account.empty() ? site.cpu_account : site.account;
  variables.partition = job.partition;
  variables.qos = job.qos;
  variables.filesystems = site.filesystems;
  variables.slurm_cluster = site.slurm_cluster;
  variables.directives = site.directives;
  variables.setup = setup_lines(sweep, cluster);
  if (const auto escape = site.traits().escape_log_path) {
    const auto pattern = escape(variables.log);
    if (!pattern)
      variables.setup.insert(variables.setup.begin(),
                             fmt::format("exec >>{} 2>&1", spec::shell_quote(variables.log)));
    variables.log = pattern.value_or("/dev/null");
  }
  variables.search_paths = search_path_lines(sweep, cluster);
  variables.run = command_line;
  if (site.whole_node) variables.whole_node = "yes";
  // Where select counts GPUs, scatter would put each on a host of its own.
  variables.place = job.resources.nodes == 1 && job.gpu_count > 1 && !site.whole_node ? "pack" : "scatter";
  // A requeued job would get its whole walltime again, behind the budget's back.
  if (cluster.max_gpu_seconds) variables.no_requeue = "yes";
  for (const auto& [name, value] : sweep.search_paths)
    variables.exports.push_back(fmt::format("{}={}", name, value));

  variables.nodes = std::to_string(job.resources.nodes);
  variables.ranks = std::to_string(job.resources.ranks());
  variables.ranks_per_node = std::to_string(job.resources.ranks_per_node);
  if (!is_one_of("cpus", site.omit)) variables.cpus = std::to_string(job.resources.cpus);
  if (const auto mem = job.resources.mem_per_node();
      mem && !site.whole_node && !is_one_of("mem", site.omit)) {
    variables.mem_mb = std::to_string((*mem + kMebibyte - 1) / kMebibyte);
  }
  if (job.walltime) variables.time = format_clock(*job.walltime);
  const spec::GpuType* gpu = site.find_gpu(job.gpu);
  if (gpu != nullptr) describe_gpu(cluster, *gpu, job.resources, variables);
  const spec::Placement placement = site.placement_of(job.gpu);
  if (!placement.constraint.empty()) variables.constraint = placement.constraint;
  std::ranges::copy(placement.directives, std::back_inserter(variables.directives));
  variables.select = select_statement(site, gpu, job, variables);
  return spec::render_job_template(site.job_template, variables);
}

std::string runner_command_line(const fs::path& runner, const JobFolder& folder) {
  return fmt::format("{} {} \"${{SECONDS:-0}}\"", spec::shell_quote(runner.string()),
                     spec::shell_quote(folder.path().string()));
}

store::JobPlanned smallest_job(const spec::Site& site, const std::string& gpu, const std::string& name,
                               const Resources& needs) {
  constexpr double kShort = 5 * kMinute;
  const spec::Allocation allocation = spec::allocate(site, gpu, needs, kShort);
  const double walltime = std::min(std::max(kShort, allocation.min_time), allocation.max_time.value_or(kDay));
  return {name,
          0,
          allocation.gpu,
          allocation.resources,
          walltime,
          allocation.gpu_count,
          allocation.partition,
          allocation.qos};
}

}  // namespace trawl::scheduler
