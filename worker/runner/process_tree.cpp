#include "worker/runner/process_tree.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/clock.h"
#include "common/processes.h"

namespace trawl::runner {
namespace {

// A process stuck in the kernel, on a dead file server for instance, cannot be killed.
constexpr double kLongestKill = 10;

bool has_children() {
  pid_t reaped = 0;
  do {
    reaped = ::waitpid(-1, nullptr, WNOHANG);
  } while (reaped > 0);
  return reaped == 0;
}

std::int64_t own_share_of_memory(pid_t pid) {
  const std::string rollup = fmt::format("/proc/{}/smaps_rollup", pid);
  return 1024 *
         (proc_figure(rollup, "Pss_Anon:").value_or(0) + proc_figure(rollup, "Pss_Shmem:").value_or(0));
}

}  // namespace

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void kill_descendants() {
  const double deadline = steady_time() + kLongestKill;
  while (has_children() && steady_time() < deadline) {
    for (const auto& process : descendants_of(::getpid())) ::kill(process.pid, SIGKILL);
    sleep_for(0.005);
  }
}

std::optional<std::int64_t> memory_above(std::int64_t limit) {
  const auto processes = descendants_of(::getpid());
  std::int64_t resident = 0;
  for (const auto& process : processes) resident += process.resident_bytes;
  // The exact figure walks page tables and slows the trial, so it is read only when this bound is passed.
  if (resident <= limit) return std::nullopt;
  std::int64_t used = 0;
  for (const auto& process : processes) used += own_share_of_memory(process.pid);
  return used > limit ? std::optional(used) : std::nullopt;
}

std::int64_t kernel_oom_kills() { return proc_figure("/proc/vmstat", "oom_kill ").value_or(0); }

}  // namespace trawl::runner
