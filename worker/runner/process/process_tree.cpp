#include "worker/runner/process/process_tree.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "common/os/clock.h"
#include "common/os/processes.h"
#include "common/text/text.h"

namespace trawl::runner {
namespace {

// A process stuck in the kernel, on a dead file server for instance, cannot be killed.
constexpr double kLongestKill = 10;

// The exact figure for memory may take one part in so many of the time.
constexpr double kExactLookDuty = 500;

void add_to(std::optional<double>& sum, const std::optional<double>& part, double sign = 1) {
  sum = sum && part ? std::optional(*sum + sign * *part) : std::nullopt;
}

void add_counters(TreeUsage& sum, const TreeUsage& part, double sign = 1) {
  for (const auto counter : {&TreeUsage::cpu_seconds, &TreeUsage::storage_bytes, &TreeUsage::read_bytes})
    add_to(sum.*counter, part.*counter, sign);
}

TreeUsage counters_in(const std::string& folder, double cpu_seconds) {
  return {cpu_seconds, proc_figure(folder + "/io", "read_bytes:"), proc_figure(folder + "/io", "rchar:")};
}

// The kernel adds a child's counts to its parent's when it is waited for.
TreeUsage counters_of_reaped() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  TreeUsage counters = counters_in("/proc/self", seconds(usage.ru_utime) + seconds(usage.ru_stime));
  add_counters(counters, counters_in("/proc/thread-self", 0), -1);
  return counters;
}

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

std::vector<ProcessEntry> trial_processes() {
  static Descendants descendants(::getpid());
  return descendants.list();
}

bool has_frozen_process() {
  return std::ranges::any_of(trial_processes(), [](const ProcessEntry& process) {
    std::string status;
    std::getline(std::ifstream(fmt::format("/proc/{}/status", process.pid)), status, '\0');
    return contains(lower_case(status), "\nstate:\tt ");
  });
}

void kill_descendants() {
  const double deadline = steady_time() + kLongestKill;
  while (has_children() && steady_time() < deadline) {
    for (const auto& process : trial_processes()) ::kill(process.pid, SIGKILL);
    sleep_for(0.005);
  }
}

std::optional<std::int64_t> memory_above(std::int64_t limit) {
  const auto processes = trial_processes();
  std::int64_t resident = 0;
  for (const auto& process : processes) resident += process.resident_bytes;
  // The exact figure walks page tables and slows the trial, so it is read only when this bound is passed.
  if (resident <= limit) return std::nullopt;
  std::int64_t used = 0;
  for (const auto& process : processes) used += own_share_of_memory(process.pid);
  return used > limit ? std::optional(used) : std::nullopt;
}

TreeMeter::TreeMeter() : before_(counters_of_reaped()) {}

TreeUsage TreeMeter::totals_of_the_ended() const {
  TreeUsage usage = is_blind_ ? TreeUsage{} : counters_of_reaped();
  add_counters(usage, before_, -1);
  return usage;
}

std::optional<double> TreeMeter::ram_of(const std::vector<ProcessEntry>& processes) {
  std::int64_t resident = 0;
  for (const auto& process : processes) {
    const std::string status = fmt::format("/proc/{}/status", process.pid);
    resident +=
        1024 * (proc_figure(status, "RssAnon:").value_or(0) + proc_figure(status, "RssShmem:").value_or(0));
  }
  if (resident == 0) return std::nullopt;
  if (processes.size() == 1) return resident;
  if (const double began = steady_time();
      began >= next_exact_look_ || processes.size() > processes_looked_at_) {
    std::int64_t exact = 0;
    for (const auto& process : processes) exact += own_share_of_memory(process.pid);
    if (exact > 0) unshared_ = std::min(1.0, static_cast<double>(exact) / static_cast<double>(resident));
    next_exact_look_ = began + kExactLookDuty * (steady_time() - began);
    processes_looked_at_ = std::max(processes_looked_at_, processes.size());
  }
  return unshared_ * static_cast<double>(resident);
}

TreeUsage TreeMeter::read() {
  const auto processes = trial_processes();
  // The tasks of srun are children of Slurm's daemon.
  is_blind_ = is_blind_ || std::ranges::find(processes, "srun", &ProcessEntry::name) != processes.end();
  TreeUsage usage = totals_of_the_ended();
  if (is_blind_) return usage;
  for (const auto& process : processes) {
    const TreeUsage own = counters_in(fmt::format("/proc/{}", process.pid), process.cpu_seconds);
    // It may have gone since it was listed.
    add_counters(usage, {own.cpu_seconds, own.storage_bytes.value_or(0), own.read_bytes.value_or(0)});
  }
  usage.ram = ram_of(processes);
  return usage;
}

std::int64_t kernel_oom_kills() { return proc_figure("/proc/vmstat", "oom_kill ").value_or(0); }

}  // namespace trawl::runner
