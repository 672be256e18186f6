// Programs size their workers by Slurm's variables, and srun its tasks.
#pragma once

#include "common/os/subprocess.h"

namespace trawl::runner {

// Lowers the job's counts of CPUs to what a trial has for each task and on each node.
void lower_slurm_cpus(Environment& environment, int task_cpus, int node_cpus);

}  // namespace trawl::runner
