// When one rank fails the others soon do. This finds the one that began it.
#pragma once

#include "worker/runner/process/trial_processes.h"
#include "worker/runner/trial/verdict.h"

namespace trawl::runner {

// "rank 3 on node2"
std::string name_of_rank(int rank, const TrialProcesses& processes);

// Leaves in `reported` and `ending` the fault or exit that explains the rest, with the name of its rank.
void blame_rank(const TrialProcesses& processes, const JobEvents& events, Reported& reported, Ending& ending);

// Once they have been ended: which rank the others were waiting for, as far as can be told. It may be empty.
std::string who_held_up(const TrialProcesses& processes, const JobEvents& events, int ranks);

}  // namespace trawl::runner
