// What /proc says about running processes.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include <cstdint>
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
};

std::vector<ProcessEntry> descendants_of(pid_t ancestor);

// The number that follows `label` in a /proc file of labelled lines, such as meminfo.
std::optional<std::int64_t> proc_figure(const std::string& path, std::string_view label);

// The CPUs that this process may run on.
std::vector<int> allowed_cpus();

}  // namespace trawl
