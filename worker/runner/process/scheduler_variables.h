// Programs size their workers by Slurm's variables, and srun its tasks.
#pragma once

#include "common/os/subprocess.h"

namespace trawl::runner {

// Lowers the job's counts of CPUs to what a trial has for each task and on each node.
void lower_cpu_variables(Environment& environment, int task_cpus, int node_cpus);

// Otherwise the srun of one copy of a job script would wait for that of another.
inline void let_steps_overlap(Environment& environment) { environment["SLURM_OVERLAP"] = "1"; }

// What tells a job script that it was submitted from `folder`. Outside a job, that of every scheduler.
Environment submission_variables(const Environment& environment, const std::string& folder);

// Scripts keep their virtualenv and data in the folder that this names, which goes with the job.
inline constexpr const char* kJobFolderVariable = "SLURM_TMPDIR";

// The scheduler's name for this node, or else the host's.
std::string node_name();

}  // namespace trawl::runner
