#include "orchestrator/scheduler/job_script.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/job_folder.h"
#include "common/units.h"
#include "orchestrator/spec/job_template.h"

namespace trawl::scheduler {
namespace {

// Slurm expands %j and the like anywhere in the path, unless it holds a backslash, which then needs escaping.
std::string escape_file_pattern(const std::string& path, const spec::Site& site) {
  if (site.scheduler != spec::kSlurmScheduler) return path;
  return contains(path, "\\") ? boost::replace_all_copy(path, "\\", "\\\\")
                              : boost::replace_all_copy(path, "%", "%%");
}

}  // namespace

std::string render_job_script(const spec::Site& site, const store::JobPlanned& job,
                              const fs::path& job_folder, const fs::path& runner) {
  spec::JobVariables variables{
      .job_name = job.job,
      .job_dir = job_folder,
      .log = escape_file_pattern(JobFolder(job_folder).job_log(), site),
      .account = site.account,
      .partition = site.partition,
      .qos = site.qos,
      .cpus = std::to_string(job.resources.cpus),
      .directives = site.directives,
      .setup = site.setup,
      .run = fmt::format("{} {} \"${{SECONDS:-0}}\"", spec::shell_quote(runner.string()),
                         spec::shell_quote(job_folder.string()))};
  if (job.resources.mem) variables.mem_mb = std::to_string((*job.resources.mem + kMebibyte - 1) / kMebibyte);
  if (job.walltime) variables.time = format_clock(*job.walltime);
  if (const spec::GpuType* gpu = site.find_gpu(job.gpu)) {
    variables.gpu = gpu->name;
    variables.gres = gpu->gres.empty() ? "gpu:1" : fmt::format("gpu:{}:1", gpu->gres);
    variables.constraint = gpu->constraint;
    variables.device = gpu->device;
    if (!gpu->partition.empty()) variables.partition = gpu->partition;
  }
  return spec::render_job_template(site.job_template, variables);
}

}  // namespace trawl::scheduler
