#include "worker/runner/process/scheduler_variables.h"

#include "common/os/processes.h"

namespace trawl::runner {
namespace {

// Also in a count for several nodes, such as "8(x2)". True if it was higher.
bool lower_count(Environment& environment, const char* name, int most) {
  const auto found = environment.find(name);
  if (found == environment.end()) return false;
  bool was_higher = false;
  Strings counts = split(found->second, ',');
  for (std::string& count : counts) {
    const std::size_t digits = count.find('(');
    if (to_number(count.substr(0, digits)).value_or(0) <= most) continue;
    count.replace(0, digits, std::to_string(most));
    was_higher = true;
  }
  found->second = join(counts, ",");
  return was_higher;
}

}  // namespace

void lower_cpu_variables(Environment& environment, int task_cpus, int node_cpus) {
  lower_count(environment, "SLURM_JOB_CPUS_PER_NODE", node_cpus);
  // A job that took a whole node has no count for a task, and srun would give one all of its CPUs.
  if (lower_count(environment, "SLURM_CPUS_ON_NODE", node_cpus))
    environment.emplace("SLURM_CPUS_PER_TASK", std::to_string(task_cpus));
  lower_count(environment, "SRUN_CPUS_PER_TASK", task_cpus);
  if (!lower_count(environment, "SLURM_CPUS_PER_TASK", task_cpus)) return;
  // From Slurm 23.11, srun refuses to start if this disagrees. It holds "cpu=8" or "cpu:8", among GPUs.
  const auto resources = environment.find("SLURM_TRES_PER_TASK");
  if (resources == environment.end()) return;
  Strings entries = split(resources->second, ',');
  for (std::string& entry : entries) {
    if (entry.starts_with("cpu=") || entry.starts_with("cpu:"))
      entry = entry.substr(0, 4) + std::to_string(task_cpus);
  }
  resources->second = join(entries, ",");
}

Environment submission_variables(const Environment& environment, const std::string& folder) {
  const Environment all = {{"SLURM_SUBMIT_DIR", folder}, {"PBS_O_WORKDIR", folder}};
  Environment own = all;
  std::erase_if(own, [&](const auto& variable) { return !environment.contains(variable.first); });
  return own.empty() ? all : own;
}

std::string node_name() { return environment_variable("SLURMD_NODENAME").value_or(host_name()); }

}  // namespace trawl::runner
