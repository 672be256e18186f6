// Programs size their workers by Slurm's variables, and srun its tasks.
#pragma once

#include "common/os/subprocess.h"

namespace trawl::runner {

// Lowers the job's counts of CPUs to what a trial has for each task and on each node.
void lower_cpu_variables(Environment& environment, int task_cpus, int node_cpus);

// The scheduler's name for this node, or else the host's.
std::string node_name();

}  // namespace trawl::runner
