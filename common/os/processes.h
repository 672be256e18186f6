// What /proc says about running processes.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "common/json.h"

namespace trawl {

std::string host_name();
std::filesystem::path this_program();

// One process, never mistaken for a later one that has the same pid.
struct ProcessIdentity {
  std::string host;
  std::string boot;
  pid_t pid = 0;
  std::int64_t birth = 0;

  static ProcessIdentity current();
  bool is_on_this_host() const { return host == host_name(); }
  // Only meaningful on its host.
  bool is_alive() const;

  TRAWL_JSON(ProcessIdentity, host, boot, pid, birth)
};

struct ProcessEntry {
  pid_t pid = 0;
  pid_t parent = 0;
  bool zombie = false;
  std::int64_t birth = 0;
  std::int64_t resident_bytes = 0;
  // Its own, and that of the children that it has waited for.
  double cpu_seconds = 0;
  double own_cpu_seconds = 0;
  std::string name;
};

// Nothing if the process is gone.
std::optional<ProcessEntry> read_process(pid_t pid);

// For looking often. A node can have thousands of other processes, and each of those is read only once.
class Descendants {
 public:
  explicit Descendants(pid_t ancestor) : ancestor_(ancestor) {}
  std::vector<ProcessEntry> list();

 private:
  pid_t ancestor_;
  std::set<pid_t> strangers_;
};

// The number that follows `label` in a /proc file of labelled lines, such as meminfo.
std::optional<std::int64_t> proc_figure(const std::string& path, std::string_view label);

// The text of /proc/self/cgroup.
std::string own_cgroups();

// The least memory that any cgroup above this process allows, in bytes.
std::optional<std::int64_t> cgroup_memory_limit();

// The CPUs that this process may run on.
std::vector<int> allowed_cpus();

}  // namespace trawl
