// The command lines of srun, mpiexec and torchrun that start agents.
#pragma once

#include "worker/runner/ranks/messages.h"

namespace trawl::runner {

struct RankLayout {
  // Empty if the runner starts the agents itself, on its own node.
  std::string launcher;
  // What starts one torchrun on each node.
  std::string node_launcher;
  LauncherOptions options;
  int nodes = 1;
  int per_node = 1;
  int node_cpus = 1;
  Environment environment;
  std::string folder;

  int agents() const { return nodes * per_node; }
};

// One agent for each rank of the trial.
RankLayout layout_of(const WorkItem& work, const TrialOrder& trial, const Program& program);

// One command, or with no launcher one for each agent. Throws Failure.
std::vector<Command> launcher_commands(const RankLayout& layout, Invitation invitation);

// The value of the first of them that is set. Throws Failure.
int number_from_launcher(const Strings& variables);
// Becomes torchrun, with the number of this node.
[[noreturn]] void become_torchrun(Strings arguments);

}  // namespace trawl::runner
