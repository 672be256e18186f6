// The processes of the current trial: the runner's descendants, and the tasks that a launcher's daemon
// started for it on this node.
#pragma once

#include <functional>
#include <map>

#include "common/os/processes.h"

namespace trawl::runner {

// Orphans become the runner's children, so a process that leaves its group or session is still found.
void adopt_orphans();
// Where the next trial's tasks name themselves.
void follow_tasks_in(const std::filesystem::path& list);
// These outlive trials, and only their children belong to one.
void spare_processes(std::vector<pid_t> spared);
std::vector<ProcessEntry> trial_processes();
// Whether one of them is stopped by a signal or a debugger.
bool has_frozen_process();
// Kills what a trial left behind, which would otherwise slow the next one or hold its GPU.
void kill_descendants();

// The memory that they use, if it is above the limit. File cache is not counted, and shared pages count once.
std::optional<std::int64_t> memory_above(std::int64_t limit);
// How many processes the kernel has killed for lack of memory, in any cgroup of this host.
std::int64_t kernel_oom_kills();

struct TreeUsage {
  // These three count up, and include processes that have ended.
  std::optional<double> cpu_seconds;
  std::optional<double> storage_bytes;
  // From storage or from the page cache.
  std::optional<double> read_bytes;
  // As memory_above() counts it.
  std::optional<double> ram;
};

// Counts from its creation.
class TreeMeter {
 public:
  TreeMeter();

  TreeUsage read();
  // The same, far more cheaply, when no process is left.
  TreeUsage totals_of_the_ended() const;

 private:
  std::optional<double> ram_of(const std::vector<ProcessEntry>& processes);

  TreeUsage before_;
  // The tasks of srun are children of Slurm's daemon, so nothing is known unless they name themselves.
  bool has_seen_srun_ = false;
  // As each was last seen.
  std::map<pid_t, TreeUsage> tasks_;
  // How much is left of the processes' memory when what they share counts once.
  double unshared_ = 1;
  double next_exact_look_ = 0;
  std::size_t processes_looked_at_ = 0;
};

}  // namespace trawl::runner
