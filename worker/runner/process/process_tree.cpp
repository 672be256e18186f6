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

struct Task {
  ProcessIdentity identity;
  Descendants descendants;
};

struct Followed {
  std::filesystem::path task_list;
  std::map<pid_t, Task> tasks;
  std::vector<pid_t> spared;
};

Followed& followed() {
  static Followed processes;
  return processes;
}

std::vector<ProcessEntry> own_processes() {
  static Descendants descendants(::getpid());
  std::vector<ProcessEntry> processes = descendants.list();
  std::erase_if(processes, [](const ProcessEntry& one) { return is_one_of(one.pid, followed().spared); });
  return processes;
}

// By task, for those that are not among `own`.
std::map<pid_t, std::vector<ProcessEntry>> processes_of_tasks(const std::vector<ProcessEntry>& own) {
  std::ifstream list(followed().task_list);
  for (std::string line; std::getline(list, line);) {
    const Json named = Json::parse(line, nullptr, false);
    if (!named.is_object()) continue;
    const ProcessIdentity task = named;
    followed().tasks.try_emplace(task.pid, Task{task, Descendants(task.pid)});
  }
  std::map<pid_t, std::vector<ProcessEntry>> found;
  for (auto& [pid, task] : followed().tasks) {
    if (std::ranges::count(own, pid, &ProcessEntry::pid) > 0 || !task.identity.is_alive()) continue;
    found[pid] = task.descendants.list();
    if (const auto root = read_process(pid)) found[pid].push_back(*root);
  }
  return found;
}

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

TreeUsage counters_of(const std::vector<ProcessEntry>& processes) {
  TreeUsage sum{0, 0, 0};
  for (const auto& process : processes) {
    const TreeUsage own = counters_in(fmt::format("/proc/{}", process.pid), process.cpu_seconds);
    // It may have gone since it was listed.
    add_counters(sum, {own.cpu_seconds, own.storage_bytes.value_or(0), own.read_bytes.value_or(0)});
  }
  return sum;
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
  for (const pid_t pid : followed().spared) {
    if (const auto parent = read_process(pid)) add_counters(counters, counters_of({*parent}));
  }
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

// A warm trial shares pages with the process that it was forked from.
std::int64_t exact_memory(const std::vector<ProcessEntry>& processes) {
  std::int64_t used = 0;
  for (const auto& process : processes) used += own_share_of_memory(process.pid);
  for (const pid_t pid : followed().spared) used += own_share_of_memory(pid);
  return used;
}

}  // namespace

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

void follow_tasks_in(const std::filesystem::path& list) {
  followed().task_list = list;
  followed().tasks.clear();
}

void spare_processes(std::vector<pid_t> spared) { followed().spared = std::move(spared); }

std::vector<ProcessEntry> trial_processes() {
  std::vector<ProcessEntry> processes = own_processes();
  for (const auto& [task, more] : processes_of_tasks(processes))
    processes.insert(processes.end(), more.begin(), more.end());
  return processes;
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
    const auto processes = trial_processes();
    if (processes.empty() && !followed().spared.empty()) return;
    for (const auto& process : processes) ::kill(process.pid, SIGKILL);
    sleep_for(0.005);
  }
}

std::optional<std::int64_t> memory_above(std::int64_t limit) {
  const auto processes = trial_processes();
  std::int64_t resident = 0;
  for (const auto& process : processes) resident += process.resident_bytes;
  // The exact figure walks page tables and slows the trial, so it is read only when this bound is passed.
  if (resident <= limit) return std::nullopt;
  const std::int64_t used = std::min(resident, exact_memory(processes));
  return used > limit ? std::optional(used) : std::nullopt;
}

TreeMeter::TreeMeter() : before_(counters_of_reaped()) {}

TreeUsage TreeMeter::totals_of_the_ended() const {
  TreeUsage usage = has_seen_srun_ && tasks_.empty() ? TreeUsage{} : counters_of_reaped();
  for (const auto& [task, used] : tasks_) add_counters(usage, used);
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
    const std::int64_t exact = exact_memory(processes);
    if (exact > 0) unshared_ = std::min(1.0, static_cast<double>(exact) / static_cast<double>(resident));
    next_exact_look_ = began + kExactLookDuty * (steady_time() - began);
    processes_looked_at_ = std::max(processes_looked_at_, processes.size());
  }
  return unshared_ * static_cast<double>(resident);
}

TreeUsage TreeMeter::read() {
  const auto own = own_processes();
  has_seen_srun_ = has_seen_srun_ || std::ranges::find(own, "srun", &ProcessEntry::name) != own.end();
  std::vector<ProcessEntry> all = own;
  for (const auto& [task, processes] : processes_of_tasks(own)) {
    all.insert(all.end(), processes.begin(), processes.end());
    // A task that is ending may have lost some of its counts.
    if (const TreeUsage used = counters_of(processes); used.cpu_seconds >= tasks_[task].cpu_seconds)
      tasks_[task] = used;
  }
  TreeUsage usage = totals_of_the_ended();
  if (!usage.cpu_seconds) return usage;
  add_counters(usage, counters_of(own));
  usage.ram = ram_of(all);
  return usage;
}

std::int64_t kernel_oom_kills() { return proc_figure("/proc/vmstat", "oom_kill ").value_or(0); }

}  // namespace trawl::runner
